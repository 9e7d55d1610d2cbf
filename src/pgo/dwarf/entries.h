// The entries of a DWARF unit, with the few attributes that a profile needs.
#pragma once

#include "pgo/dwarf/units.h"

enum dwarf_value_kind {
    VALUE_OTHER,
    VALUE_NAME,
    VALUE_LINKAGE_NAME,
    VALUE_LOW,
    VALUE_HIGH,
    VALUE_RANGES,
    VALUE_ORIGIN,
    VALUE_SPECIFICATION,
    VALUE_DECLARED_LINE,
    VALUE_CALL_LINE,
    VALUE_DISCRIMINATOR,
    VALUE_LINES,
    VALUE_FOLDER,
    VALUE_PRODUCER,
    VALUE_SPLIT_NAME,
    VALUE_SPLIT_ID,
    VALUE_SPLIT_RANGES_BASE,
    VALUE_ADDR_BASE,
    VALUE_STR_OFFSETS_BASE,
    VALUE_RNGLISTS_BASE,
    VALUE_KIND_COUNT,
};

// All zeroes if it is absent.
struct dwarf_value {
    uint64_t number;
    uint16_t form;
};

struct dwarf_entry {
    struct dwarf_value values[VALUE_KIND_COUNT];
};

// Takes an entry's code. NULL for the end of a list of children; and for damage, which fails the cursor. Good until
// the unit is next read.
const struct dwarf_abbreviation *dwarf_next(struct dwarf_unit *unit, struct cursor *in);
// One of these must follow.
void dwarf_skip_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *kind, struct cursor *in);
void dwarf_read_fields(const struct dwarf_unit *unit, const struct dwarf_abbreviation *kind, struct cursor *in,
                       struct dwarf_entry *out);
// Both steps. False unless there is a whole entry.
bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *in, struct dwarf_entry *out);

// NULL, and zero, if the value is absent or of another kind.
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);
uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);

struct dwarf_range {
    uint64_t start, end;
};

typedef VECTOR(struct dwarf_range) dwarf_range_vector;

// Sets `out` to the entry's code, without what the linker dropped.
void dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, dwarf_range_vector *out);

struct dwarf_function {
    const char *name; // the linker's if there is one; NULL if there is none at all
    uint32_t line;    // where it is declared
};

// Follows the links from a function's copy or definition to what it is a copy or definition of.
struct dwarf_function dwarf_entry_function(struct dwarf_unit *unit, const struct dwarf_entry *entry);
