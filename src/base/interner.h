// Strings that live as long as their pool, and dense ids for distinct strings. All zeroes is empty.
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

struct string_pool {
    VECTOR(char *) blocks;
    char *next;
    size_t room, size; // of the last block; of all strings
};

const char *string_pool_add_sized(struct string_pool *pool, const char *text, size_t length);
const char *string_pool_add(struct string_pool *pool, const char *text);
// Frees `text`.
const char *string_pool_take(struct string_pool *pool, char *text);
void string_pool_fini(struct string_pool *pool);

struct interner {
    string_vector strings; // by id
    struct string_pool pool;
    struct map ids;
};

uint32_t interner_add(struct interner *interner, const char *text);
// The same for a text that outlives the interner, and is not copied.
uint32_t interner_keep(struct interner *interner, const char *text);
bool interner_find(const struct interner *interner, const char *text, uint32_t *id);
void interner_fini(struct interner *interner);
SCOPE_FINISHES(interner)

// In bytes, about.
static inline size_t interner_size(const struct interner *interner)
{
    return interner->pool.size + interner->strings.capacity * sizeof(char *) +
           interner->ids.capacity * sizeof(struct map_entry);
}
