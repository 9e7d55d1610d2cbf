#include "formats/uftrace/address_map.h"

#include "base/memory.h"

enum { SPARSENESS = 16, TABLE_LIMIT = 1 << 16 };

static void offer(struct address_map *map, struct map_entry entry)
{
    struct map_entry *place = address_map_place(map, entry.key);
    if (!place->value || place->key == entry.key)
        *place = entry;
}

static void make_table(struct address_map *map, size_t size)
{
    free(map->table);
    map->table = NEW_ARRAY(struct map_entry, size);
    map->mask = size - 1;
    map_each (entry, &map->all)
        offer(map, *entry);
}

void address_map_init(struct address_map *map)
{
    *map = (struct address_map){0};
    make_table(map, SPARSENESS);
}

void address_map_fini(struct address_map *map)
{
    map_fini(&map->all);
    free(MOVE(map->table));
}

void address_map_set(struct address_map *map, uint64_t address, uint64_t value)
{
    *map_put(&map->all, address) = value;
    offer(map, (struct map_entry){address, value});
    if (map->all.count * SPARSENESS > map->mask + 1 && map->mask + 1 < TABLE_LIMIT)
        make_table(map, (map->mask + 1) * 4);
}
