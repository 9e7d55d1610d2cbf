// The buckets that views show durations in. Each doubling has four, and the durations below 8 have one each.
#pragma once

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
