// A hash map from integers to integers. All zeroes is the empty map; a value of zero means absent.
#pragma once

#include "base/scope.h"

#include <stdint.h>

struct map_entry {
    uint64_t key, value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void map_grow(struct map *map);
void map_fini(struct map *map);
SCOPE_FINISHES(map)

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15U;
    size_t mask = map->capacity - 1;
    size_t index = ((uint64_t)(product >> 64) ^ (uint64_t)product >> 20) & mask;
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->entries ? map_probe(map, key)->value : 0;
}

// The caller must leave the value other than zero.
static inline uint64_t *map_put(struct map *map, uint64_t key)
{
    if (UNLIKELY(map->count * 2 >= map->capacity))
        map_grow(map);
    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    entry->key = key;
    return &entry->value;
}

#define map_each(entry, map)                                                                                   \
    for (struct map_entry *entry = (map)->entries; entry && entry < (map)->entries + (map)->capacity; entry++) \
        if (entry->value)
