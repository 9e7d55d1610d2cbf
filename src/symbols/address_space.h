// What a process has mapped, and a cache of what was found out about its addresses.
#pragma once

#include "symbols/dso.h"

// The mappings from `start` up to the next group's. A JIT compiler may make millions, so they are not in one array.
struct mapping_group {
    uint64_t start;
    VECTOR(struct mapping) mappings; // sorted, and apart
};

// All zeroes is empty.
struct address_space {
    VECTOR(struct mapping_group) groups; // by start, the first from zero on
    size_t capacity;                     // in mappings
    uint32_t version;                    // its owner sets a new one, never zero, at each change
};

// Takes the place of what it overlaps.
void address_space_map(struct address_space *space, struct mapping mapping);
// With its version.
void address_space_copy(struct address_space *space, const struct address_space *from);
// Leaves it empty, with the version that it had.
void address_space_fini(struct address_space *space);

// NULL if nothing is mapped there. Valid until the space changes.
static inline const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    if (!space->groups.count)
        return NULL;
    const struct mapping_group *group = &space->groups.items[vector_count_up_to(&space->groups, start, address) - 1];
    size_t after = vector_count_up_to(&group->mappings, start, address);
    return after && address < group->mappings.items[after - 1].end ? &group->mappings.items[after - 1] : NULL;
}

enum { ADDRESS_CACHE_BITS = 15 };

// Forgets an entry when another needs its room. All zeroes is empty.
struct address_cache {
    struct address_entry {
        uint64_t address;
        uint32_t version, value;
    } entries[1 << ADDRESS_CACHE_BITS];
};

// Where the address's value is, or belongs.
static inline struct address_entry *address_cache_entry(struct address_cache *cache, uint32_t version, uint64_t address)
{
    return &cache->entries[(address + ((uint64_t)version << 20)) * 0x9e3779b97f4a7c15U >> (64 - ADDRESS_CACHE_BITS)];
}

static inline bool address_entry_holds(const struct address_entry *entry, uint32_t version, uint64_t address)
{
    return entry->address == address && entry->version == version;
}
