// Sums and spreads of the durations of calls.
#pragma once

#include "base/scope.h"

#include <stdint.h>

struct call_sum {
    uint64_t count, time;
};

static inline struct call_sum call_sum_add(struct call_sum a, struct call_sum b)
{
    return (struct call_sum){a.count + b.count, a.time + b.time};
}

// A call is whole if both its entry and its exit are in the stream, and a leaf if it made no call.
enum call_class { CLASS_INNER, CLASS_LEAF, CLASS_PARTIAL, CLASS_COUNT };

struct call_figures {
    // A call that began before the part that is looked at adds its time and no count.
    struct call_sum sums[CLASS_COUNT];
};

static inline void call_figures_add(struct call_figures *figures, const struct call_figures *more)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        figures->sums[i] = call_sum_add(figures->sums[i], more->sums[i]);
}

static inline struct call_sum call_figures_total(const struct call_figures *figures)
{
    const struct call_sum *sums = figures->sums;
    return call_sum_add(call_sum_add(sums[CLASS_INNER], sums[CLASS_LEAF]), sums[CLASS_PARTIAL]);
}

// A call that began before the part that is looked at has no duration.
struct spread {
    uint64_t count, sum, least, most;
};

static inline void spread_merge(struct spread *spread, struct spread more)
{
    if (!more.count)
        return;
    spread->least = spread->count ? MIN(spread->least, more.least) : more.least;
    spread->most = MAX(spread->most, more.most);
    spread->count += more.count;
    spread->sum += more.sum;
}

static inline void spread_add(struct spread *spread, uint64_t value)
{
    spread_merge(spread, (struct spread){1, value, value, value});
}

// Where a duration goes in a histogram that parts each power of two into 2^step_bits buckets.
static inline size_t histogram_bucket(uint64_t duration, unsigned step_bits)
{
    unsigned shift = 63 - step_bits - (unsigned)__builtin_clzl(duration | 1UL << step_bits);
    return ((size_t)shift << step_bits) + (duration >> shift);
}

static inline __uint128_t histogram_bucket_start(size_t bucket, unsigned step_bits)
{
    size_t steps = 1UL << step_bits;
    return bucket < steps ? bucket : (__uint128_t)(steps + bucket % steps) << (bucket / steps - 1);
}
