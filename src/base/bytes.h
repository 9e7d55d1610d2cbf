// Writes what a cursor reads.
#pragma once

#include "base/vector.h"

enum { VARINT_MAX_SIZE = 10 };

static inline void bytes_put_varint(byte_vector *out, uint64_t value)
{
    uint8_t *at = vector_reserve(out, VARINT_MAX_SIZE);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    out->count = (size_t)(at - out->items);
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
