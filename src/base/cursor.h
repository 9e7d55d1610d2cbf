// Reads little-endian bytes from outside. A read past the end gives zero and sets `failed`, so check once a record.
#pragma once

#include "base/scope.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const uint8_t *)"";
    return (struct cursor){.at = start, .end = start + size};
}

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->at);
}

static inline void cursor_fail(struct cursor *in)
{
    in->at = in->end;
    in->failed = true;
}

// The next `size` bytes, as a cursor of their own.
static inline struct cursor cursor_take(struct cursor *in, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(in))) {
        cursor_fail(in);
        return *in;
    }
    in->at += size;
    return (struct cursor){.at = in->at - size, .end = in->at};
}

static inline bool cursor_read(struct cursor *in, void *out, size_t size)
{
    struct cursor field = cursor_take(in, size);
    if (!field.failed)
        memcpy(out, field.at, size);
    return !field.failed;
}

// An unsigned number of one to eight bytes.
static inline uint64_t cursor_unsigned(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    cursor_read(in, &value, size);
    return value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    return (uint8_t)cursor_unsigned(in, 1);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
    return (uint32_t)cursor_unsigned(in, 4);
}

static inline uint64_t cursor_u64(struct cursor *in)
{
    return cursor_unsigned(in, 8);
}

// Unsigned LEB128.
static inline uint64_t cursor_varint(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(in);
    return 0;
}

// Signed LEB128.
static inline int64_t cursor_signed_varint(struct cursor *in)
{
    const uint8_t *start = in->at;
    uint64_t value = cursor_varint(in);
    return in->failed ? 0 : sign_extend(value, (unsigned)MIN(64, 7 * (in->at - start)));
}

// A varint length and that many bytes.
static inline struct cursor cursor_sized(struct cursor *in)
{
    return cursor_take(in, cursor_varint(in));
}

// A string that ends in a zero byte; it stays in the cursor's bytes.
static inline const char *cursor_string(struct cursor *in)
{
    const char *text = (const char *)in->at;
    return cursor_take(in, strnlen(text, cursor_left(in)) + 1).failed ? "" : text;
}
