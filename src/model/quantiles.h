// Exact percentiles of many series at once, in bounded memory.
//
// It counts small values and keeps the others. Past a budget it counts values by their leading bits only, and then
// needs to see the same values again to narrow down. So: add all values, and repeat for as long as
// quantiles_need_pass() says.
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

enum quantile { QUANTILE_50, QUANTILE_90, QUANTILE_99, QUANTILE_COUNT };

struct quantiles;

struct series_value {
    uint64_t value;
    uint32_t series;
};

// Of all of a series' values.
struct series_sums {
    __uint128_t sum;
    uint64_t count, least, most;
};

// `budget` is a number of distinct values; zero for the default.
struct quantiles *quantiles_create(size_t budget);
void quantiles_destroy(struct quantiles *quantiles);
SCOPE_DESTROYS(quantiles)

static inline void series_sums_merge(struct series_sums *sums, struct series_sums more)
{
    if (more.count)
        *sums =
            (struct series_sums){sums->sum + more.sum, sums->count + more.count,
                                 sums->count ? MIN(sums->least, more.least) : more.least, MAX(sums->most, more.most)};
}

// Series are numbered densely.
void quantiles_add(struct quantiles *quantiles, uint32_t series, uint64_t value);
void quantiles_add_all(struct quantiles *quantiles, const struct series_value *values, size_t count);
void quantiles_add_many(struct quantiles *quantiles, uint32_t series, uint64_t value, uint64_t times);
// For the first pass on several threads: each of `count` adds to a share of its own. Merging destroys the share.
struct quantiles *quantiles_create_share(const struct quantiles *whole, size_t count);
void quantiles_merge(struct quantiles *whole, struct quantiles *share);
bool quantiles_need_pass(struct quantiles *quantiles);
// Of n values in rising order, the one at index floor(n * percent / 100). Zero for an empty series.
uint64_t quantiles_get(const struct quantiles *quantiles, uint32_t series, enum quantile quantile);
struct series_sums quantiles_sums(const struct quantiles *quantiles, uint32_t series);
