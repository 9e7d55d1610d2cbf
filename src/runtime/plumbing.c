// Stand-ins for libc, whose functions may be traced, replaced or not yet ready.
#include "runtime/runtime.h"

#include <sys/mman.h>

size_t string_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

bool string_starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

void *copy_bytes(void *to, const void *from, size_t size)
{
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        __builtin_memcpy((char *)to + done, (const char *)from + done, 8);
    for (; done < size; done++)
        ((char *)to)[done] = ((const char *)from)[done];
    return (char *)to + size;
}

void *map_memory(uint64_t hint, size_t size, int extra_flags)
{
    long address = SYSCALL(mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | extra_flags, -1);
    return address < 0 ? NULL : (void *)address;
}

void *attach_segment(int id, int flags)
{
    long address = SYSCALL(shmat, id, 0, flags);
    return address < 0 ? NULL : (void *)address;
}
