// One bit for each address of a range. Addresses outside it read as clear and cannot be set.
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct bitmap {
    uint64_t start, size;
    uint8_t *bits;
};

static inline struct bitmap bitmap_over(uint64_t start, uint64_t size)
{
    return (struct bitmap){start, size, NEW_ARRAY(uint8_t, size / 8 + 1)};
}

static inline void bitmap_fini(struct bitmap *bitmap)
{
    free(bitmap->bits);
}

static inline void bitmap_set(struct bitmap *bitmap, uint64_t address)
{
    uint64_t index = address - bitmap->start;
    if (index < bitmap->size)
        bitmap->bits[index / 8] |= (uint8_t)(1U << index % 8);
}

static inline bool bitmap_has(const struct bitmap *bitmap, uint64_t address)
{
    uint64_t index = address - bitmap->start;
    return index < bitmap->size && (bitmap->bits[index / 8] >> index % 8 & 1);
}
