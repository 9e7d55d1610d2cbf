// Buffered text output to a descriptor. The first failure sticks, and output_flush() reports it.
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { OUTPUT_CAPACITY = 64 << 10 };

struct output {
    const char *name;
    int descriptor;
    int failure; // errno
    bool color;
    void (*begin)(struct output *out); // if not NULL, it is called before the first write
    size_t used;
    char buffer[OUTPUT_CAPACITY];
};

void output_drain(struct output *out);
MUST_CHECK struct error *output_flush(struct output *out);
void output_bytes(struct output *out, const void *bytes, size_t size);
void output_text(struct output *out, const char *text);
void output_repeat(struct output *out, char character, size_t count);
void output_format(struct output *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Room for at most OUTPUT_CAPACITY bytes. Hand the end of what was written to output_commit().
static inline char *output_reserve(struct output *out, size_t size)
{
    if (UNLIKELY(size > OUTPUT_CAPACITY - out->used))
        output_drain(out);
    return out->buffer + out->used;
}

static inline void output_commit(struct output *out, const char *end)
{
    out->used = (size_t)(end - out->buffer);
}

// Writes everything, or sets errno and returns false.
bool write_whole(int descriptor, const void *bytes, size_t size);
