// Stand-ins for libc, whose functions may be traced, replaced or not yet ready.
#include "runtime/runtime.h"

#include <errno.h>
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

// The kernel copies the new signal set in before it looks at `how`, so an invalid `how` makes a harmless probe.
static bool page_is_readable(uint64_t page)
{
    return page && SYSCALL(rt_sigprocmask, -1, page, 0, sizeof(uint64_t)) == -EINVAL;
}

size_t readable_size(uint64_t address, size_t size)
{
    uint64_t own_page = (uint64_t)&address & -MACHINE_PAGE_SIZE;
    uint64_t page = address & -MACHINE_PAGE_SIZE;
    for (; page < address + size; page += MACHINE_PAGE_SIZE)
        if (page != own_page && !page_is_readable(page))
            break;
    if (page <= address)
        return 0;
    return page - address < size ? page - address : size;
}
