// Numbers pairs of ids in the order in which they come. It is made for a second id that is dense and as a rule goes
// with one first id only, so that most pairs need no hashing. All zeroes is empty.
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct first_pair {
    uint32_t first, number;
};

struct pairs {
    uint32_t count;
    VECTOR(struct first_pair) by_second;
    struct map others;
};

// Numbers start at one; zero if the pair has none.
static inline uint32_t pairs_find(const struct pairs *pairs, uint32_t first, uint32_t second)
{
    if (second < pairs->by_second.count && pairs->by_second.items[second].number &&
        pairs->by_second.items[second].first == first)
        return pairs->by_second.items[second].number;
    return (uint32_t)map_get(&pairs->others, (uint64_t)first << 32 | second);
}

// For a second id that is not dense.
static inline uint32_t pairs_add_sparse(struct pairs *pairs, uint32_t first, uint32_t second)
{
    uint64_t *number = map_put(&pairs->others, (uint64_t)first << 32 | second);
    *number = *number ? *number : ++pairs->count;
    return (uint32_t)*number;
}

static inline uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second)
{
    vector_extend(&pairs->by_second, second + 1UL);
    struct first_pair *own = &pairs->by_second.items[second];
    if (!own->number)
        *own = (struct first_pair){first, ++pairs->count};
    return own->first == first ? own->number : pairs_add_sparse(pairs, first, second);
}

static inline void pairs_fini(struct pairs *pairs)
{
    vector_fini(&pairs->by_second);
    map_fini(&pairs->others);
}
