#pragma once

#include <stdint.h>
#include <time.h>

// Times are in nanoseconds.
enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

static inline uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}
