// Which of the program's memory can be read. The kernel is asked, which takes longer than all else in a traced call.
//
// Its answer is remembered only for memory that lasts: the executable, the heap behind it, and the main stack. What the
// program maps for itself can go away unseen, as when a file is truncated. If it ever changes a mapping of the lasting
// memory, as to make a guard page, nothing is remembered any more.
#include "runtime/runtime.h"

#include <errno.h>

// The kernel maps nothing else within 128 MB of the main stack's top, unless it is asked to.
enum { MAIN_STACK_SIZE = 64 << 20, KNOWN_PAGES = 1024 };

extern void *__curbrk, *__libc_stack_end;

static bool is_watching;
static struct address_range executable_range;
static uint64_t known_pages[KNOWN_PAGES];

void memory_start_watching(struct address_range executable)
{
    executable_range = executable;
    for (size_t i = 0; i < KNOWN_PAGES; i++)
        known_pages[i] = 0;
    STORE(is_watching, true);
}

void memory_stop_watching(void)
{
    STORE(is_watching, false);
}

// `last` is the last byte.
static bool touches_lasting_memory(uint64_t first, uint64_t last)
{
    uint64_t heap_end = (uint64_t)LOAD(__curbrk), stack_end = (uint64_t)__libc_stack_end;
    return (last >= executable_range.start &&
            (first < executable_range.start + executable_range.size || first < heap_end)) ||
           (last >= stack_end - MAIN_STACK_SIZE && first <= stack_end);
}

void memory_will_change(uint64_t address, uint64_t size)
{
    if (address && touches_lasting_memory(address, address + size - 1))
        memory_stop_watching();
}

static bool page_is_readable(uint64_t page)
{
    uint64_t *known = &known_pages[page / MACHINE_PAGE_SIZE % KNOWN_PAGES];
    bool lasts = LOAD(is_watching) && touches_lasting_memory(page, page);
    if (lasts && LOAD(*known) == page)
        return true;
    // The kernel copies the new signal set in before it looks at `how`, so an invalid `how` makes a harmless probe.
    if (!page || SYSCALL(rt_sigprocmask, -1, page, 0, sizeof(uint64_t)) != -EINVAL)
        return false;
    if (lasts)
        STORE(*known, page);
    return true;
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
