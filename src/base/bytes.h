// Writes what a cursor reads.
#pragma once

#include "base/vector.h"

enum { VARINT_MAX_SIZE = 10 };

// These two write at `at`, and return the end.
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

// For bytes that are mostly too few to be worth a call.
static inline uint8_t *put_short(uint8_t *at, const uint8_t *bytes, size_t size)
{
    if (size < sizeof(uint32_t) || size > 4 * sizeof(uint64_t))
        return size ? mempcpy(at, bytes, size) : at;
    for (size_t done = 0; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t))
        memcpy(at + done, bytes + done, sizeof(uint64_t));
    size_t rest = size - MIN(size, sizeof(uint64_t));
    memcpy(at + rest, bytes + rest, sizeof(uint32_t));
    memcpy(at + size - sizeof(uint32_t), bytes + size - sizeof(uint32_t), sizeof(uint32_t));
    return at + size;
}

static inline void bytes_put_varint(byte_vector *out, uint64_t value)
{
    uint8_t *end = put_varint(vector_reserve(out, VARINT_MAX_SIZE), value);
    out->count = (size_t)(end - out->items);
}

static inline void bytes_put_sized(byte_vector *out, const void *bytes, size_t size)
{
    bytes_put_varint(out, size);
    vector_append(out, bytes, size);
}

static inline void bytes_put_string(byte_vector *out, const char *text)
{
    vector_append(out, text, strlen(text) + 1);
}

static inline void bytes_put_u32(byte_vector *out, uint32_t value)
{
    vector_append(out, &value, sizeof(value));
}

static inline void bytes_put_u64(byte_vector *out, uint64_t value)
{
    vector_append(out, &value, sizeof(value));
}
