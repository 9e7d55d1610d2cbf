#include "trace/clock.h"

#include "arch/machine.h"
#include "base/file.h"

// The quickest of a few tries is the one that nothing interrupted.
static struct clock_reading read_both(const struct trace_clock *clock)
{
    struct clock_reading best = {monotonic_now()};
    best.nanoseconds = best.ticks;
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 3 && clock->uses_cycle_counter; i++) {
        uint64_t before = machine_cycles(), nanoseconds = monotonic_now(), spent = machine_cycles() - before;
        if (spent < least)
            best = (struct clock_reading){before + spent / 2, nanoseconds};
        least = MIN(least, spent);
    }
    return best;
}

void trace_clock_init(struct trace_clock *clock)
{
    // The kernel lists the counter only while it finds it steady, and the same on all processors.
    SCOPED(memory) char *sources = file_text("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    *clock = (struct trace_clock){.uses_cycle_counter = strstr(sources, "tsc ")};
    clock->anchor = clock->first = read_both(clock);
}

uint64_t trace_clock_update(struct trace_clock *clock)
{
    struct clock_reading now = read_both(clock);
    clock->anchor =
        (struct clock_reading){now.ticks, clock->rate ? trace_clock_time(clock, now.ticks) : now.nanoseconds};
    clock->skew = clock->anchor.nanoseconds - now.nanoseconds;
    clock->rate = (int64_t)(((__uint128_t)(now.nanoseconds - clock->first.nanoseconds) << 48) /
                            MAX(now.ticks - clock->first.ticks, 1));
    return clock->anchor.nanoseconds;
}
