#include "base/map.h"

#include "base/memory.h"

void map_grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    larger.entries = NEW_ARRAY(struct map_entry, larger.capacity);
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
