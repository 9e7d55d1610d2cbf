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

// `budget` is a number of distinct values; zero for the default.
struct quantiles *quantiles_create(size_t budget);
void quantiles_destroy(struct quantiles *quantiles);
SCOPE_DESTROYS(quantiles)

// Series are numbered densely.
void quantiles_add(struct quantiles *quantiles, uint32_t series, uint64_t value);
void quantiles_add_many(struct quantiles *quantiles, uint32_t series, uint64_t value, uint64_t times);
bool quantiles_need_pass(struct quantiles *quantiles);
// Of n values in rising order, the one at index floor(n * percent / 100). Zero for an empty series.
uint64_t quantiles_get(const struct quantiles *quantiles, uint32_t series, enum quantile quantile);
