// Which inlined calls an instruction belongs to. A function's DWARF is read once, when it is first asked about.
#pragma once

#include "base/map.h"
#include "symbols/debug_info.h"

struct inlined_call {
    const char *name;         // a symbol if DWARF has one; lives as long as the DWARF
    struct source_place site; // of the call
    uint32_t outer;           // the call that it lies in, or zero
};

// All zeroes is empty. It serves one file.
struct inlines {
    bool wants_sites;                  // which cost a reading of the line table
    VECTOR(struct inlined_call) calls; // the first stands for none
    VECTOR(struct inlined_range) ranges;
    struct map functions; // from a start to its first range and their count
};

// The innermost call, as a place in `calls`, or zero. `start` is that of the symbol that holds `address`.
uint32_t inlines_find(struct inlines *inlines, struct debug_info *info, uint64_t start, uint64_t address);
void inlines_fini(struct inlines *inlines);
