// Allocation that does not fail: exhaustion goes to one handler.
#pragma once

#include <stddef.h>

// The handler must not return. Set it before any thread starts.
void memory_on_exhaustion(void (*handler)(void));

// Passes on the result of another library's allocation.
void *memory_require(void *allocation) __attribute__((returns_nonnull));
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((count), sizeof(type)))
