// Turns the clock values of log records into nanoseconds of the monotonic clock.
#pragma once

#include "base/clock.h"

#include <stdbool.h>
#include <stdint.h>

struct clock_reading {
    uint64_t ticks, nanoseconds;
};

struct trace_clock {
    bool uses_cycle_counter;
    struct clock_reading first, anchor;
    uint64_t skew; // what to add to a reading of the monotonic clock, to compare it with these times
    int64_t rate;  // nanoseconds a tick, times 2^48
};

void trace_clock_init(struct trace_clock *clock);
// Refines the rate, with no jump in the times. Returns the time now.
uint64_t trace_clock_update(struct trace_clock *clock);

// Only the low 48 bits of `ticks` count. They must be from within hours of the last update.
static inline uint64_t trace_clock_time(const struct trace_clock *clock, uint64_t ticks)
{
    int64_t shifted = (int64_t)((ticks - clock->anchor.ticks) << 16);
    return clock->anchor.nanoseconds + (uint64_t)((__int128_t)shifted * clock->rate >> 64);
}
