// Takes the place of malloc, as a library or within a program, and says how often it was called.
#include <stdio.h>
#include <string.h>

static _Alignas(16) char heap[1 << 24];
static size_t used, calls;

static void *take(size_t size)
{
    size_t *header = (size_t *)(heap + __atomic_fetch_add(&used, (size + 31) & -16UL, __ATOMIC_RELAXED));
    *header = size;
    return header + 2;
}

__attribute__((noinline)) void *malloc(size_t size)
{
    calls++;
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *old, size_t size)
{
    size_t kept = old ? ((size_t *)old)[-2] : 0;
    return memcpy(take(size), old ? old : heap, kept < size ? kept : size);
}

void free(void *block)
{
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%zu\n", calls);
}
