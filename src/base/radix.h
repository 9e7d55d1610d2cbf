// A stable sort of items that start with a 64-bit key. From some hundred on, it is several times as fast as qsort().
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t radix_key(const char *item)
{
    uint64_t key = 0;
    memcpy(&key, item, sizeof(key));
    return key;
}

// `scratch` has room for as many items. It is inlined so that their size is a constant.
static inline __attribute__((always_inline)) void radix_sort(void *items, void *scratch, size_t count, size_t size)
{
    enum { DIGITS = 1 << 8 };
    char *from = items, *to = scratch;
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= radix_key(from + i * size) ^ radix_key(from);
    while (varying) {
        int shift = __builtin_ctzll(varying);
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(radix_key(from + i * size) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            memcpy(to + places[(radix_key(from + i * size) >> shift) % DIGITS]++ * size, from + i * size, size);
        char *sorted = to;
        to = from;
        from = sorted;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    if (from != items)
        memcpy(items, from, count * size);
}
