// The buckets that views show durations in. Each doubling has four, and the durations below 8 have one each.
#pragma once

#include "base/map.h"
#include "model/calls.h"
#include "model/figures.h"

enum { BUCKET_BITS = 2, BUCKET_COUNT = (64 - BUCKET_BITS + 1) << BUCKET_BITS };

static inline size_t bucket_of(uint64_t duration)
{
    return histogram_bucket(duration, BUCKET_BITS);
}

static inline double bucket_start(size_t bucket)
{
    return (double)histogram_bucket_start(bucket, BUCKET_BITS);
}

// For a map of the counts of several histograms.
static inline uint64_t histogram_key(size_t group, function_id function, size_t bucket)
{
    return (uint64_t)group << 40 | (uint64_t)function << 8 | bucket;
}

struct histogram_place {
    size_t group;
    function_id function;
    size_t bucket;
};

static inline struct histogram_place histogram_place_of(uint64_t key)
{
    return (struct histogram_place){key >> 40, (function_id)(key >> 8), key & UINT8_MAX};
}

// Fills in all buckets.
static inline void histogram_read(const struct map *counts, size_t group, function_id function, uint64_t *out)
{
    for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++)
        out[bucket] = map_get(counts, histogram_key(group, function, bucket));
}
