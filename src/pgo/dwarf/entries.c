#include "pgo/dwarf/entries.h"

#include <dwarf.h>

enum { CODE_LIMIT = 1 << 20, LINK_LIMIT = 8, VARIES = -1 };
enum { AT_DISCRIMINATOR = 0x2136 }; // DW_AT_GNU_discriminator, which this dwarf.h lacks

// ---- Abbreviations ----

static uint16_t kind_of(uint64_t attribute)
{
    static const uint16_t names[][2] = {
        {DW_AT_name, VALUE_NAME},
        {DW_AT_linkage_name, VALUE_LINKAGE_NAME},
        {DW_AT_MIPS_linkage_name, VALUE_LINKAGE_NAME},
        {DW_AT_low_pc, VALUE_LOW},
        {DW_AT_high_pc, VALUE_HIGH},
        {DW_AT_ranges, VALUE_RANGES},
        {DW_AT_abstract_origin, VALUE_ORIGIN},
        {DW_AT_specification, VALUE_SPECIFICATION},
        {DW_AT_decl_line, VALUE_DECLARED_LINE},
        {DW_AT_call_line, VALUE_CALL_LINE},
        {AT_DISCRIMINATOR, VALUE_DISCRIMINATOR},
        {DW_AT_stmt_list, VALUE_LINES},
        {DW_AT_comp_dir, VALUE_FOLDER},
        {DW_AT_producer, VALUE_PRODUCER},
        {DW_AT_dwo_name, VALUE_SPLIT_NAME},
        {DW_AT_GNU_dwo_name, VALUE_SPLIT_NAME},
        {DW_AT_GNU_dwo_id, VALUE_SPLIT_ID},
        {DW_AT_GNU_ranges_base, VALUE_SPLIT_RANGES_BASE},
        {DW_AT_addr_base, VALUE_ADDR_BASE},
        {DW_AT_GNU_addr_base, VALUE_ADDR_BASE},
        {DW_AT_str_offsets_base, VALUE_STR_OFFSETS_BASE},
        {DW_AT_rnglists_base, VALUE_RNGLISTS_BASE},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i][0] == attribute)
            return names[i][1];
    return VALUE_OTHER;
}

static int32_t size_of(const struct dwarf_unit *unit, uint64_t form)
{
    // Each is the size plus one.
    static const uint8_t sizes[] = {
        [DW_FORM_flag_present] = 1, [DW_FORM_implicit_const] = 1, [DW_FORM_data1] = 2,   [DW_FORM_flag] = 2,
        [DW_FORM_ref1] = 2,         [DW_FORM_strx1] = 2,          [DW_FORM_addrx1] = 2,  [DW_FORM_data2] = 3,
        [DW_FORM_ref2] = 3,         [DW_FORM_strx2] = 3,          [DW_FORM_addrx2] = 3,  [DW_FORM_strx3] = 4,
        [DW_FORM_addrx3] = 4,       [DW_FORM_data4] = 5,          [DW_FORM_ref4] = 5,    [DW_FORM_strx4] = 5,
        [DW_FORM_addrx4] = 5,       [DW_FORM_ref_sup4] = 5,       [DW_FORM_data8] = 9,   [DW_FORM_ref8] = 9,
        [DW_FORM_ref_sig8] = 9,     [DW_FORM_ref_sup8] = 9,       [DW_FORM_data16] = 17,
    };
    if (form < COUNT_OF(sizes) && sizes[form])
        return sizes[form] - 1;
    if (form == DW_FORM_addr || (form == DW_FORM_ref_addr && unit->version == 2))
        return unit->address_size;
    bool is_offset = form == DW_FORM_strp || form == DW_FORM_line_strp || form == DW_FORM_sec_offset ||
                     form == DW_FORM_ref_addr || form == DW_FORM_strp_sup || form == DW_FORM_GNU_ref_alt ||
                     form == DW_FORM_GNU_strp_alt;
    return is_offset ? unit->offset_size : VARIES;
}

// False at the end of the unit's table.
static bool read_abbreviation(struct dwarf_unit *unit)
{
    struct cursor *in = &unit->unread_abbreviations;
    uint64_t code = cursor_varint(in);
    if (!code || code > CODE_LIMIT) {
        cursor_fail(in);
        return false;
    }
    struct dwarf_abbreviation kind = {.first_field = (uint32_t)unit->fields.count, .tag = (uint16_t)cursor_varint(in)};
    kind.has_children = cursor_u8(in);
    for (uint64_t name, form; name = cursor_varint(in), form = cursor_varint(in), name || form; kind.field_count++) {
        int32_t size = size_of(unit, form);
        vector_push(&unit->fields, (struct dwarf_field){kind_of(name), (uint16_t)form, size,
                                                        form == DW_FORM_implicit_const ? cursor_signed_varint(in) : 0});
        kind.has_code |= name == DW_AT_high_pc || name == DW_AT_ranges;
        kind.size = size == VARIES || kind.size == VARIES || kind.size > UINT16_MAX ? VARIES : kind.size + size;
    }
    vector_extend(&unit->abbreviations, code + 1);
    unit->abbreviations.items[code] = kind;
    return true;
}

const struct dwarf_abbreviation *dwarf_next(struct dwarf_unit *unit, struct cursor *in)
{
    uint64_t code = cursor_varint(in);
    if (!code)
        return NULL;
    while (UNLIKELY(code >= unit->abbreviations.count || !unit->abbreviations.items[code].tag))
        if (!read_abbreviation(unit)) {
            cursor_fail(in);
            return NULL;
        }
    return &unit->abbreviations.items[code];
}

// ---- Values ----

static uint64_t read_varying(struct cursor *in, uint16_t form)
{
    switch (form) {
    case DW_FORM_string:
        return (uintptr_t)cursor_string(in);
    case DW_FORM_sdata:
        return (uint64_t)cursor_signed_varint(in);
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return cursor_sized(in).failed;
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        return cursor_take(in, cursor_unsigned(in, form == DW_FORM_block1 ? 1 : form == DW_FORM_block2 ? 2 : 4)).failed;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_varint(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

static struct dwarf_value read_value(const struct dwarf_unit *unit, struct dwarf_field field, struct cursor *in)
{
    if (UNLIKELY(field.form == DW_FORM_indirect)) {
        field.form = (uint16_t)cursor_varint(in);
        field.size = size_of(unit, field.form);
    }
    if (field.size == VARIES)
        return (struct dwarf_value){read_varying(in, field.form), field.form};
    struct cursor bytes = cursor_take(in, (uint64_t)field.size);
    uint64_t number = (uint64_t)field.constant;
    for (size_t i = field.kind ? MIN(cursor_left(&bytes), sizeof(number)) : 0; i--;)
        number = number << 8 | bytes.at[i];
    return (struct dwarf_value){number, field.form};
}

void dwarf_skip_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *kind, struct cursor *in)
{
    if (kind->size != VARIES)
        cursor_take(in, (uint64_t)kind->size);
    else
        for (uint32_t i = 0; i < kind->field_count; i++)
            read_value(unit, unit->fields.items[kind->first_field + i], in);
}

void dwarf_read_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *kind, struct cursor *in,
                       struct dwarf_entry *out)
{
    *out = (struct dwarf_entry){0};
    for (uint32_t i = 0; i < kind->field_count; i++) {
        struct dwarf_field field = unit->fields.items[kind->first_field + i];
        out->values[field.kind] = read_value(unit, field, in);
    }
}

bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *in, struct dwarf_entry *out)
{
    const struct dwarf_abbreviation *kind = dwarf_next(unit, in);
    if (kind)
        dwarf_read_fields(unit, kind, in, out);
    return kind && !in->failed;
}

static uint64_t item_of(struct cursor table, uint64_t base, uint64_t index, uint8_t size)
{
    struct cursor in = dwarf_from(table, base + index * size);
    return cursor_unsigned(&in, size);
}

const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
    const struct dwarf_sections *sections = &unit->sections;
    if (value.form == DW_FORM_string)
        return (const char *)value.number;
    if (value.form == DW_FORM_strx || value.form == DW_FORM_GNU_str_index ||
        (value.form >= DW_FORM_strx1 && value.form <= DW_FORM_strx4))
        value.number = item_of(sections->str_offsets, unit->str_offsets_base, value.number, unit->offset_size);
    else if (value.form != DW_FORM_strp && value.form != DW_FORM_line_strp)
        return NULL;
    struct cursor in = dwarf_from(value.form == DW_FORM_line_strp ? sections->line_str : sections->str, value.number);
    return cursor_string(&in);
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    return item_of(unit->sections.addr, unit->addr_base, index, unit->address_size);
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
    if (value.form == DW_FORM_addrx || value.form == DW_FORM_GNU_addr_index ||
        (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4))
        return indexed_address(unit, value.number);
    return value.form == DW_FORM_addr ? value.number : 0;
}

// ---- Ranges ----

// Linkers move the code that they drop to address 0 or 1.
static void add_range(dwarf_range_vector *out, uint64_t start, uint64_t end)
{
    if (start > 1 && start < end)
        vector_push(out, (struct dwarf_range){start, end});
}

static void read_old_ranges(const struct dwarf_unit *unit, struct cursor in, dwarf_range_vector *out)
{
    uint8_t size = unit->address_size;
    for (uint64_t base = unit->base_address, start, end;
         start = cursor_unsigned(&in, size), end = cursor_unsigned(&in, size), start || end;) {
        if (start == UINT64_MAX >> (64 - 8 * size))
            base = end;
        else
            add_range(out, base + start, base + end);
    }
}

static void read_range_list(const struct dwarf_unit *unit, struct cursor in, dwarf_range_vector *out)
{
    uint64_t base = unit->base_address;
    bool is_dropped = false;
    for (uint8_t kind; (kind = cursor_u8(&in)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length;) {
        uint64_t start = kind <= DW_RLE_startx_length ? indexed_address(unit, cursor_varint(&in))
                         : kind == DW_RLE_offset_pair ? base + cursor_varint(&in)
                                                      : cursor_unsigned(&in, unit->address_size);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
            base = start;
            is_dropped = base <= 1;
            continue;
        }
        uint64_t end = kind == DW_RLE_startx_endx ? indexed_address(unit, cursor_varint(&in))
                       : kind == DW_RLE_start_end ? cursor_unsigned(&in, unit->address_size)
                                                  : (kind == DW_RLE_offset_pair ? base : start) + cursor_varint(&in);
        if (kind != DW_RLE_offset_pair || !is_dropped)
            add_range(out, start, end);
    }
}

void dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, dwarf_range_vector *out)
{
    const struct dwarf_sections *sections = &unit->sections;
    struct dwarf_value list = entry->values[VALUE_RANGES], high = entry->values[VALUE_HIGH];
    out->count = 0;
    if (high.form) {
        uint64_t start = dwarf_address(unit, entry->values[VALUE_LOW]), end = dwarf_address(unit, high);
        add_range(out, start, end ? end : start + high.number);
    } else if (list.form == DW_FORM_rnglistx) {
        uint64_t offset = item_of(sections->rnglists, unit->ranges_base, list.number, unit->offset_size);
        read_range_list(unit, dwarf_from(sections->rnglists, unit->ranges_base + offset), out);
    } else if (list.form && unit->version >= 5) {
        read_range_list(unit, dwarf_from(sections->rnglists, list.number), out);
    } else if (list.form) {
        read_old_ranges(unit, dwarf_from(sections->ranges, unit->ranges_base + list.number), out);
    }
}

// ---- Functions ----

// Replaces the unit and the entry by those that the link leads to.
static bool follow(struct dwarf_unit **unit, struct dwarf_value link, struct dwarf_entry *entry)
{
    uint64_t offset = link.number;
    if (link.form == DW_FORM_ref_addr) {
        // Within a split file such a link stays in its unit.
        struct dwarf_unit *holder = (*unit)->has_split_id ? *unit : dwarf_unit_holding((*unit)->dwarf, offset);
        if (!holder)
            return false;
        *unit = holder;
        offset -= (uint64_t)(holder->start - holder->sections.info.at);
    } else if (link.form < DW_FORM_ref1 || link.form > DW_FORM_ref_udata) {
        return false;
    }
    struct cursor in = dwarf_from((struct cursor){(*unit)->start, (*unit)->entries.end}, offset);
    return dwarf_read_entry(*unit, &in, entry);
}

struct dwarf_function dwarf_entry_function(struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
    const char *linkage_name = NULL, *name = NULL;
    struct dwarf_value line = {0};
    struct dwarf_entry linked;
    for (unsigned links = 0; links < LINK_LIMIT; links++, entry = &linked) {
        const struct dwarf_value *values = entry->values;
        linkage_name = linkage_name ? linkage_name : dwarf_text(unit, values[VALUE_LINKAGE_NAME]);
        name = name || linkage_name ? name : dwarf_text(unit, values[VALUE_NAME]);
        line = line.form ? line : values[VALUE_DECLARED_LINE];
        if ((linkage_name && line.form) ||
            !follow(&unit, values[values[VALUE_ORIGIN].form ? VALUE_ORIGIN : VALUE_SPECIFICATION], &linked))
            break;
    }
    return (struct dwarf_function){linkage_name ? linkage_name : name, (uint32_t)line.number};
}
