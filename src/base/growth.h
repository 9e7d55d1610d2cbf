// A file that is packed, or whose parts refer to each other, can describe far more than it holds. So the tables that a
// reader builds have a limit, which grows with the file and lies well above what any recorder writes.
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { GROWTH_BASE = 128 << 20, GROWTH_FACTOR = 256 };

// `table_size` is an estimate, in bytes.
static inline bool growth_is_excessive(size_t table_size, size_t file_size)
{
    return table_size > GROWTH_BASE + GROWTH_FACTOR * file_size;
}

static inline struct error *growth_check(const char *path, size_t table_size, size_t file_size)
{
    if (LIKELY(!growth_is_excessive(table_size, file_size)))
        return NULL;
    return error_new("%s: it describes too many addresses, names, threads or maps for its size; the limit is %d MiB of "
                     "them, and %d bytes more for each byte of the file",
                     path, GROWTH_BASE >> 20, GROWTH_FACTOR);
}
