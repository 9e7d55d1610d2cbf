// The units of a binary's DWARF, wherever they lie: in the binary, in split files or in a package of those.
//
// A profile needs three things that libdw 0.188 does not give: discriminators of more than 24 bits, which make it
// refuse a whole line table; packages; and split units that stay in their object files.
#pragma once

#include "base/map.h"
#include "symbols/elf_file.h"

struct dwarf_sections {
    struct cursor info, abbrev, str, str_offsets, rnglists; // a split unit has its own of these
    struct cursor addr, ranges, line, line_str;
};

struct dwarf_field {
    uint16_t kind, form; // the kind is a dwarf_value_kind
    int32_t size;        // -1 if it varies
    int64_t constant;
};

struct dwarf_abbreviation {
    uint32_t first_field, field_count;
    uint16_t tag;
    bool has_children, has_code;
    int32_t size; // of its fields, or -1 if that varies
};

struct dwarf_unit {
    struct dwarf *dwarf;
    struct dwarf_sections sections;
    const uint8_t *start;
    struct cursor entries;
    uint8_t version, address_size, offset_size;
    uint64_t base_address, addr_base, str_offsets_base, ranges_base;
    uint64_t split_id;
    bool has_split_id;
    struct cursor unread_abbreviations;              // they are read as far as is needed
    VECTOR(struct dwarf_abbreviation) abbreviations; // by code
    VECTOR(struct dwarf_field) fields;
};

struct dwarf;

// `file` must outlive the result. `package_path` may be NULL. Sets `out` to NULL if the file describes no code.
MUST_CHECK struct error *dwarf_create(const struct elf_file *file, const char *package_path, struct dwarf **out);
void dwarf_destroy(struct dwarf *dwarf);
SCOPE_DESTROYS(dwarf)

size_t dwarf_unit_count(const struct dwarf *dwarf);
struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, size_t index);
// Finds the unit whose code holds `address`.
bool dwarf_find_unit(const struct dwarf *dwarf, uint64_t address, size_t *index);
// The unit that holds the byte at this offset of the binary's .debug_info, or NULL.
struct dwarf_unit *dwarf_unit_holding(struct dwarf *dwarf, uint64_t offset);
// The unit itself, or the split one that it stands for. Ask once for each.
MUST_CHECK struct error *dwarf_unit_contents(struct dwarf_unit *unit, struct dwarf_unit **out);

// Takes a table that starts with its length, which also tells the size of the offsets in it.
struct cursor dwarf_take_table(struct cursor *in, uint8_t *offset_size);

static inline struct cursor dwarf_from(struct cursor section, uint64_t offset)
{
    cursor_take(&section, offset);
    return section;
}
