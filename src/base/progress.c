#include "base/progress.h"

#include <stdatomic.h>

static atomic_uint_fast64_t count_so_far;

void progress_add(uint64_t count)
{
    atomic_fetch_add_explicit(&count_so_far, count, memory_order_relaxed);
}

uint64_t progress_count(void)
{
    return atomic_load_explicit(&count_so_far, memory_order_relaxed);
}
