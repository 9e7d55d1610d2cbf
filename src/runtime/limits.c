// A program that limits its own address space gets room for the tracer on top, and reads back what it set.
//
// A limit that was widened is told by its low bits, which the kernel ignores, so that this holds across exec.
#include "runtime/runtime.h"

#include <sys/resource.h>

enum { STEP = 16, WIDENED = 13, ROOM_FOR_STUBS = 4 << 20 };

static uint64_t allowance(void)
{
    const struct arena *arena = process.arena;
    return arena_pool_block(arena->slot_count, arena->block_count) + sizeof(thunk_region) + ROOM_FOR_STUBS + WIDENED;
}

static rlim_t widened(rlim_t limit)
{
    return limit % STEP == 0 && limit < INT64_MAX ? limit + allowance() : limit;
}

static rlim_t narrowed(rlim_t limit)
{
    return limit % STEP == WIDENED && limit >= allowance() ? limit - allowance() : limit;
}

bool limits_change(int pid, int resource, const struct rlimit *wanted, struct rlimit *old)
{
    if (resource != RLIMIT_AS || !process.session || (pid && pid != SYSCALL(getpid)) ||
        (wanted && readable_size((uint64_t)wanted, sizeof(*wanted)) < sizeof(*wanted)))
        return false;
    struct rlimit wider = {wanted ? widened(wanted->rlim_cur) : 0, wanted ? widened(wanted->rlim_max) : 0};
    if (SYSCALL(prlimit64, 0, resource, wanted ? &wider : NULL, old) != 0)
        return false;
    if (old)
        *old = (struct rlimit){narrowed(old->rlim_cur), narrowed(old->rlim_max)};
    return true;
}
