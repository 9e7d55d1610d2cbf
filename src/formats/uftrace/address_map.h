// A map whose keys are addresses in code. It is asked for each record, so it first looks in a table that needs no hash.
#pragma once

#include "base/map.h"

// Set it up with address_map_init().
struct address_map {
    struct map all;
    struct map_entry *table; // by the low bits of the address; the first to come keeps a place
    size_t mask;
};

void address_map_init(struct address_map *map);
void address_map_fini(struct address_map *map);
// The value must not be zero.
void address_map_set(struct address_map *map, uint64_t address, uint64_t value);

static inline struct map_entry *address_map_place(const struct address_map *map, uint64_t address)
{
    enum { USUAL_ALIGNMENT = 16 };
    return &map->table[address / USUAL_ALIGNMENT & map->mask];
}

// Zero if it is not there.
static inline uint64_t address_map_get(const struct address_map *map, uint64_t address)
{
    const struct map_entry *place = address_map_place(map, address);
    return LIKELY(place->key == address) ? place->value : map_get(&map->all, address);
}
