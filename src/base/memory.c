#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void (*on_exhaustion)(void) = abort;

void memory_on_exhaustion(void (*handler)(void))
{
    on_exhaustion = handler;
}

void *memory_require(void *allocation)
{
    if (allocation)
        return allocation;
    on_exhaustion();
    abort();
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_require(calloc(count ? count : 1, size));
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_require(length < 0 ? NULL : text);
}
