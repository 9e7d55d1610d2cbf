#include "base/interner.h"

#include "base/memory.h"

#include <xxhash.h>

enum { BLOCK_SIZE = 16 << 10 };

const char *string_pool_add_sized(struct string_pool *pool, const char *text, size_t length)
{
    if (length >= pool->room) {
        pool->room = MAX(length + 1, BLOCK_SIZE);
        pool->next = *vector_push(&pool->blocks, memory_require(malloc(pool->room)));
    }
    char *copy = memcpy(pool->next, text, length);
    copy[length] = '\0';
    pool->next += length + 1;
    pool->room -= length + 1;
    pool->size += length + 1;
    return copy;
}

const char *string_pool_add(struct string_pool *pool, const char *text)
{
    return string_pool_add_sized(pool, text, strlen(text));
}

const char *string_pool_take(struct string_pool *pool, char *text)
{
    const char *copy = string_pool_add(pool, text);
    free(text);
    return copy;
}

void string_pool_fini(struct string_pool *pool)
{
    vector_each (block, &pool->blocks)
        free(*block);
    vector_fini(&pool->blocks);
    *pool = (struct string_pool){0};
}

// The key under which the text stands or would stand. Strings with equal hashes take consecutive keys.
static uint64_t key_of(const struct interner *interner, const char *text)
{
    for (uint64_t key = XXH3_64bits(text, strlen(text));; key++) {
        uint64_t found = map_get(&interner->ids, key);
        if (!found || strcmp(interner->strings.items[found - 1], text) == 0)
            return key;
    }
}

static uint32_t add(struct interner *interner, const char *text, bool copies)
{
    uint64_t *found = map_put(&interner->ids, key_of(interner, text));
    if (!*found) {
        vector_push(&interner->strings, copies ? string_pool_add(&interner->pool, text) : text);
        *found = interner->strings.count;
    }
    return (uint32_t)(*found - 1);
}

uint32_t interner_add(struct interner *interner, const char *text)
{
    return add(interner, text, true);
}

uint32_t interner_keep(struct interner *interner, const char *text)
{
    return add(interner, text, false);
}

bool interner_find(const struct interner *interner, const char *text, uint32_t *id)
{
    uint64_t found = map_get(&interner->ids, key_of(interner, text));
    *id = (uint32_t)(found - 1);
    return found;
}

void interner_fini(struct interner *interner)
{
    vector_fini(&interner->strings);
    string_pool_fini(&interner->pool);
    map_fini(&interner->ids);
}
