#include "trace/passing.h"

#include "base/scope.h"

#include <dwarf.h>
#include <string.h>

enum { WORD = 8, REGISTER_WORDS = 2, NESTING_LIMIT = 32, MEMBER_LIMIT = 4096 };

// Of two in one word, the later one wins.
enum word_class { WORD_EMPTY, WORD_VECTOR, WORD_INTEGER, WORD_EXTENDED };

struct layout {
    enum word_class words[REGISTER_WORDS];
    bool is_misaligned, is_by_reference, is_one_vector;
    uint64_t alignment;
    size_t members;
};

bool type_of(Dwarf_Die *entry, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    if (!dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), out) || dwarf_peel_type(out, out) != 0)
        return false;
    dwarf_formref_die(dwarf_attr(out, DW_AT_signature, &attribute), out);
    return true;
}

uint64_t attribute_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    bool flag = false;
    if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &value) == 0)
        return value;
    return dwarf_formflag(dwarf_attr_integrate(entry, name, &attribute), &flag) == 0 && flag;
}

bool type_is_record(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size = 0;
    Dwarf_Die member;
    if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
        return type_of(type, &member) && dwarf_tag(&member) == DW_TAG_subroutine_type ? 2 * WORD : WORD;
    if (dwarf_tag(type) == DW_TAG_unspecified_type)
        return WORD;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

// A destructor, or a copy or move constructor, that the author wrote.
static bool is_special_member(Dwarf_Die *record, Dwarf_Die *method)
{
    const char *name = dwarf_diename(method), *own = dwarf_diename(record);
    if (attribute_of(method, DW_AT_virtuality))
        return true;
    if (!name || !own || attribute_of(method, DW_AT_artificial) || attribute_of(method, DW_AT_deleted) ||
        attribute_of(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
        return false;
    if (*name == '~')
        return true;
    if (strlen(name) != strcspn(own, "<") || strncmp(name, own, strlen(name)) != 0)
        return false;
    size_t count = 0;
    bool takes_own = false;
    Dwarf_Die parameter, type;
    EACH_CHILD(parameter, method)
    if (dwarf_tag(&parameter) == DW_TAG_formal_parameter && !attribute_of(&parameter, DW_AT_artificial) && !count++)
        takes_own = type_of(&parameter, &type) && dwarf_tag(&type) != DW_TAG_pointer_type && type_of(&type, &type) &&
                    dwarf_dieoffset(&type) == dwarf_dieoffset(record);
    return takes_own && count == 1;
}

static void add_scalar(struct layout *layout, Dwarf_Die *type, uint64_t offset, uint64_t size)
{
    uint64_t encoding = attribute_of(type, DW_AT_encoding);
    const char *name = dwarf_diename(type);
    bool is_vector = attribute_of(type, DW_AT_GNU_vector), is_complex = encoding == DW_ATE_complex_float;
    bool is_float = dwarf_tag(type) == DW_TAG_base_type && (encoding == DW_ATE_float || is_complex);
    uint64_t natural = is_complex ? size / 2 : dwarf_tag(type) == DW_TAG_ptr_to_member_type ? WORD : size;
    uint64_t alignment = natural ? natural : 1;
    bool is_extended = is_float && alignment > WORD && name && !strstr(name, "128");
    layout->alignment = MAX(layout->alignment, alignment);
    layout->is_misaligned |= offset % alignment != 0;
    layout->is_one_vector = !offset && alignment > WORD && (is_vector || is_float) && !is_extended;
    enum word_class class = is_extended ? WORD_EXTENDED : is_float || is_vector ? WORD_VECTOR : WORD_INTEGER;
    for (uint64_t word = offset / WORD; word < REGISTER_WORDS && word * WORD < offset + size; word++)
        layout->words[word] = MAX(layout->words[word], class);
}

static void add_type(struct layout *layout, Dwarf_Die *type, uint64_t offset, int depth);

static void add_record(struct layout *layout, Dwarf_Die *record, uint64_t offset, int depth)
{
    // clang says how a class is passed. For gcc, it follows from the members.
    uint64_t convention = attribute_of(record, DW_AT_calling_convention);
    // Only a class with virtual functions or constructors has its definition left to another unit.
    layout->is_by_reference |= convention == DW_CC_pass_by_reference || attribute_of(record, DW_AT_declaration);
    Dwarf_Die member, type;
    EACH_CHILD(member, record)
    {
        int tag = dwarf_tag(&member);
        if (tag == DW_TAG_subprogram && !convention)
            layout->is_by_reference |= is_special_member(record, &member);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || attribute_of(&member, DW_AT_declaration) ||
            !type_of(&member, &type))
            continue;
        layout->is_by_reference |= attribute_of(&member, DW_AT_virtuality);
        uint64_t at = offset + attribute_of(&member, DW_AT_data_member_location) +
                      attribute_of(&member, DW_AT_data_bit_offset) / 8;
        if (!attribute_of(&member, DW_AT_bit_size))
            add_type(layout, &type, at, depth + 1);
        else
            add_scalar(layout, &type, at, 1);
    }
}

static void add_type(struct layout *layout, Dwarf_Die *type, uint64_t offset, int depth)
{
    Dwarf_Die element;
    if (depth > NESTING_LIMIT || layout->members++ > MEMBER_LIMIT)
        return;
    layout->alignment = MAX(layout->alignment, attribute_of(type, DW_AT_alignment));
    if (type_is_record(type)) {
        add_record(layout, type, offset, depth);
    } else if (dwarf_tag(type) != DW_TAG_array_type || attribute_of(type, DW_AT_GNU_vector)) {
        add_scalar(layout, type, offset, size_of(type));
    } else if (type_of(type, &element)) {
        uint64_t step = MAX(size_of(&element), 1), size = MIN(size_of(type), (uint64_t)REGISTER_WORDS * WORD);
        for (uint64_t at = 0; at < size; at += step)
            add_type(layout, &element, offset + at, depth + 1);
    }
}

struct passing passing_of(Dwarf_Die *type)
{
    struct layout layout = {.alignment = 1};
    add_type(&layout, type, 0, 0);
    struct passing passing = {.size = size_of(type), .alignment = layout.alignment};
    if (layout.is_by_reference)
        return (struct passing){.integers = 1, .is_by_reference = true, .size = WORD, .alignment = WORD};
    if (layout.is_one_vector && passing.size == layout.alignment) {
        passing.vectors = 1;
        return passing;
    }
    for (size_t i = 0; i < REGISTER_WORDS; i++) {
        if (layout.words[i] == WORD_INTEGER)
            passing.integers++;
        if (layout.words[i] == WORD_VECTOR)
            passing.vectors++;
    }
    bool is_large = passing.size > (uint64_t)REGISTER_WORDS * WORD;
    passing.is_extended = layout.words[0] == WORD_EXTENDED && (!is_large || !type_is_record(type));
    passing.is_in_memory = is_large || layout.is_misaligned || passing.is_extended;
    return passing;
}
