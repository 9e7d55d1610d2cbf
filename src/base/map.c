#include "base/map.h"

#include "base/memory.h"

#include <string.h>

void map_grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    // A fresh page from calloc() would fault twice: for the probe that reads it, and then for the write.
    larger.entries = memory_require(reallocarray(NULL, larger.capacity, sizeof(struct map_entry)));
    memset(larger.entries, 0, larger.capacity * sizeof(struct map_entry));
    map_each (entry, map)
        *map_probe(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

void map_fini(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
