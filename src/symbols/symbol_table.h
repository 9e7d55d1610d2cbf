// The named code of one ELF file, by address.
#pragma once

#include "symbols/elf_file.h"

struct symbol {
    uint64_t address, size;
    const char *name; // in the file that it came from; may end in @VERSION
    uint8_t type;     // STT_FUNC, STT_GNU_IFUNC, or STT_NOTYPE for a label
    uint32_t rank;    // among names for the same address, the lowest is the one that people know; then the plainest
};

// Sorted by address and then rank, so that an address's aliases follow its best name.
struct symbol_table {
    VECTOR(struct symbol) symbols;
    // Private: how many symbols lie before each of equal slices of their addresses. A search of all of a large table
    // would miss the processor's cache at most steps.
    VECTOR(uint32_t) slices;
    unsigned slice_bits;
};

// `debug` may be NULL. The names live as long as the two files.
void symbol_table_init(struct symbol_table *table, const struct elf_file *file, const struct elf_file *debug);
// For a table that was filled by other means.
void symbol_table_sort(struct symbol_table *table);
void symbol_table_fini(struct symbol_table *table);
SCOPE_FINISHES(symbol_table)

// The best name of the last address at or before `address`, whatever its size; NULL if there is none.
const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address);
// The same if it covers `address`, which lies `into` it; else NULL. A symbol with no size reaches to the next.
const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address, uint64_t *into);
