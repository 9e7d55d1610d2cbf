// Finds room for a jump at the start of a function.
#pragma once

#include "model/catalog.h"
#include "trace/code_map.h"

struct room {
    uint64_t start, end; // the instructions that move to the stub
    uint64_t island;     // if not zero, a short jump leads to the real one, in padding here
    uint8_t size;        // of what is overwritten from `start`
    bool loops_to_entry;
};

// `claimed` has the bytes that other patches use, and gets this one's.
enum omission room_find(const struct code_map *map, const struct routine *routine, struct bitmap *claimed,
                        struct room *out);
// For code that has no padding: moves more of `host`, a neighbour that has its room, to free an island there.
bool room_borrow(const struct code_map *map, const struct routine *routine, struct bitmap *claimed, struct room *host,
                 struct room *out);
