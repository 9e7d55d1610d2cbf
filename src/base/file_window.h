// Reads through a part of a large file, holding only a little of it at a time.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

// Set the first three, and leave the rest zero.
struct file_window {
    const char *path; // for errors
    int descriptor;
    uint64_t end; // nothing is read from here on; it may be changed at any time
    uint64_t offset;
    byte_vector bytes;
};

// The bytes from `offset` on: at least `least` of them, unless the end comes first. Valid until the next call.
MUST_CHECK struct error *file_window_at(struct file_window *window, uint64_t offset, size_t least, struct cursor *out);
void file_window_fini(struct file_window *window);
SCOPE_FINISHES(file_window)

// Where in the file a byte of the window is.
static inline uint64_t file_window_offset(const struct file_window *window, const uint8_t *at)
{
    return window->offset + (uint64_t)(at - window->bytes.items);
}
