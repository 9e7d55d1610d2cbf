#include "arch/places.h"
#include "base/text.h"
#include "trace/passing.h"
#include "trace/signature.h"

#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>

enum { WORD = 8, ENUM_DETAIL_LIMIT = 8 << 10 };

// How much of each kind of place the arguments so far have taken.
struct walk {
    struct interner *details;
    size_t integers, vectors, slots, numbered;
    bool is_lost; // after an argument of unknown size
};

static const char *keep(struct interner *details, const char *text)
{
    uint32_t id = interner_add(details, text);
    return details->strings.items[id];
}

static const char *enum_members(Dwarf_Die *type, struct interner *details)
{
    char text[ENUM_DETAIL_LIMIT] = "";
    size_t used = 0;
    Dwarf_Die member;
    EACH_CHILD(member, type)
    {
        const char *name = dwarf_diename(&member);
        if (!name || used + strlen(name) + 32 > sizeof(text))
            continue;
        used += (size_t)sprintf(text + used, "%s%s=%" PRIu64, used ? "," : "", name,
                                attribute_of(&member, DW_AT_const_value));
    }
    return keep(details, text);
}

static bool is_std_string(Dwarf_Die *type)
{
    const char *name = type_is_record(type) ? dwarf_diename(type) : NULL;
    return name && text_starts_with(name, "basic_string<char,") && !strstr(name, "std::__1::");
}

static enum value_format format_of_pointer(Dwarf_Die *type)
{
    Dwarf_Die target;
    if (!type_of(type, &target))
        return VALUE_HEXADECIMAL;
    const char *name = dwarf_diename(&target);
    if (dwarf_tag(type) == DW_TAG_pointer_type && name && strcmp(name, "char") == 0)
        return VALUE_STRING;
    if (dwarf_tag(type) != DW_TAG_pointer_type && is_std_string(&target))
        return VALUE_STD_STRING;
    return dwarf_tag(&target) == DW_TAG_subroutine_type ? VALUE_POINTER : VALUE_HEXADECIMAL;
}

static struct value_type type_of_base(Dwarf_Die *type, const struct passing *passing)
{
    uint8_t size = (uint8_t)passing->size;
    const char *name = dwarf_diename(type);
    switch (attribute_of(type, DW_AT_encoding)) {
    case DW_ATE_float:
        return (struct value_type){VALUE_FLOAT, passing->is_extended ? LONG_DOUBLE_SIZE : size};
    case DW_ATE_complex_float:
        return (struct value_type){VALUE_FLOAT};
    case DW_ATE_boolean:
        return (struct value_type){VALUE_ENUM, size, .detail = "false=0,true=1"};
    case DW_ATE_signed_char:
    case DW_ATE_signed:
        return (struct value_type){name && strcmp(name, "char") == 0 ? VALUE_CHARACTER : VALUE_SIGNED, size};
    default:
        return (struct value_type){VALUE_UNSIGNED, size};
    }
}

static struct value_type value_type_of(Dwarf_Die *entry, Dwarf_Die *type, const struct passing *passing,
                                       struct interner *details)
{
    struct value_type value = {VALUE_FORMAT_COUNT};
    int tag = dwarf_tag(type);
    if (tag == DW_TAG_base_type)
        value = type_of_base(type, passing);
    else if (tag == DW_TAG_enumeration_type)
        value = (struct value_type){VALUE_ENUM, (uint8_t)passing->size, .detail = enum_members(type, details)};
    else if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        value = (struct value_type){(uint8_t)format_of_pointer(type), WORD};
    else if (is_std_string(type))
        value = (struct value_type){VALUE_STD_STRING, WORD};
    if (value_type_is_valid(&value))
        return value;
    // A struct with no name of its own goes by its typedef's.
    Dwarf_Attribute attribute;
    Dwarf_Die declared;
    const char *name = dwarf_diename(type);
    if (!name && dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &declared))
        name = dwarf_diename(&declared);
    SCOPED(memory) char *simple = memory_require(strndup(name ? name : "", name ? strcspn(name, "<") : 0));
    return (struct value_type){VALUE_STRUCT, .detail = keep(details, simple)};
}

static uint16_t take_place(struct walk *walk, const struct passing *passing)
{
    if (!passing->is_in_memory && walk->integers + passing->integers <= INTEGER_REGISTERS &&
        walk->vectors + passing->vectors <= VECTOR_REGISTERS) {
        uint16_t place = passing->integers ? place_of_integer(walk->integers) : place_of_vector(walk->vectors);
        walk->integers += passing->integers;
        walk->vectors += passing->vectors;
        return place;
    }
    size_t alignment = MAX(passing->alignment / WORD, 1);
    size_t slot = (walk->slots + alignment - 1) / alignment * alignment;
    walk->slots = slot + (passing->size + WORD - 1) / WORD;
    walk->is_lost |= slot >= STACK_SLOT_LIMIT;
    return place_of_stack_slot(slot);
}

static bool find_register(Dwarf_Die *entry, uint64_t address, uint16_t *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    if (dwarf_getlocation_addr(dwarf_attr(entry, DW_AT_location, &attribute), address, &operations, &count, 1) != 1 ||
        count != 1)
        return false;
    if (operations->atom == DW_OP_regx)
        return place_of_dwarf_register((unsigned)operations->number, out);
    return operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31 &&
           place_of_dwarf_register(operations->atom - DW_OP_reg0, out);
}

typedef VECTOR(Dwarf_Die) entry_vector;

static void list_parameters(Dwarf_Die *function, entry_vector *out)
{
    Dwarf_Die child, packed;
    EACH_CHILD(child, function)
    {
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            vector_push(out, child);
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            EACH_CHILD(packed, &child)
        vector_push(out, packed);
    }
}

static Dwarf_Die origin_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    return dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &origin) ? origin : *entry;
}

// A clone lists what is left of its parameters, in any order.
static void list_clone_parameters(Dwarf_Die *function, entry_vector *out)
{
    SCOPED(vector) entry_vector own = {0};
    Dwarf_Die origin = origin_of(function);
    list_parameters(function, &own);
    list_parameters(&origin, out);
    vector_each (entry, out)
        vector_each (concrete, &own)
            if (origin_of(concrete).addr == entry->addr)
                *entry = *concrete;
}

static void add_result(Dwarf_Die *function, struct walk *walk, struct signature *out)
{
    Dwarf_Die type;
    if (!type_of(function, &type))
        return;
    struct passing passing = passing_of(&type);
    walk->integers += passing.is_by_reference || (passing.is_in_memory && !passing.is_extended);
    signature_add(out, &(struct parameter){value_type_of(function, &type, &passing, walk->details), .is_result = true});
}

bool signature_from_dwarf(struct debug_info *info, uint64_t address, const char *symbol, struct interner *details,
                          struct signature *out)
{
    Dwarf_Die function, unit, type;
    if (!debug_info_function(info, address, &function))
        return false;
    // Where the convention is the compiler's own, only DWARF's locations say where a value is.
    int language = dwarf_srclang(dwarf_diecu(&function, &unit, NULL, NULL));
    bool is_clone = strstr(symbol, ".isra") || strstr(symbol, ".constprop") || strstr(symbol, ".part") ||
                    attribute_of(&function, DW_AT_calling_convention) == DW_CC_nocall;
    bool is_irregular = is_clone || language == DW_LANG_Rust;
    struct walk walk = {.details = details};
    if (!is_clone)
        add_result(&function, &walk, out);
    SCOPED(vector) entry_vector parameters = {0};
    (is_clone ? list_clone_parameters : list_parameters)(&function, &parameters);
    vector_each (entry, &parameters) {
        struct parameter parameter = {.type.format = VALUE_UNKNOWN};
        if (type_of(entry, &type)) {
            struct passing passing = passing_of(&type);
            parameter = (struct parameter){value_type_of(entry, &type, &passing, details), take_place(&walk, &passing)};
        } else {
            walk.is_lost = true;
        }
        uint8_t number = parameter.type.format == VALUE_FLOAT ? 0 : (uint8_t)++walk.numbered;
        if ((is_irregular || walk.is_lost) && parameter.type.size && !find_register(entry, address, &parameter.place))
            parameter.type = (struct value_type){VALUE_UNKNOWN};
        parameter.type.number = number;
        signature_add(out, &parameter);
    }
    return true;
}
