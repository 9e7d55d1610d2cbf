// A unit's line table, without its files and columns.
#pragma once

#include "pgo/dwarf/units.h"

struct line_row {
    uint64_t address;
    uint32_t line, discriminator;
};

// Rows whose addresses go up.
struct line_sequence {
    uint64_t start, end;
    size_t first_row, end_row;
};

struct line_table {
    VECTOR(struct line_row) rows;
    VECTOR(struct line_sequence) sequences; // by start
};

// Of a unit in the binary itself. A damaged table gives the sequences before the damage.
struct line_table line_table_read(struct dwarf_unit *unit);
void line_table_fini(struct line_table *table);

// Line zero where the table says nothing.
struct line_row line_table_find(const struct line_table *table, uint64_t address);
