// The durations of each function's whole calls, at every level of a recursion. A call whose entry or exit is not in
// the stream has none.
#pragma once

#include "model/histogram.h"
#include "model/quantiles.h"
#include "model/slices.h"

// Counts by histogram_key(). With `only_recursive`, here and below, just the calls that end between a function's second
// entry on a stack and its last exit there. `groups` is by task, or NULL if all are in group zero.
MUST_CHECK struct error *latency_count_buckets(struct query *query, bool only_recursive, const uint8_t *groups,
                                               struct map *out);

struct latencies {
    struct series_sums *rows;    // by function
    struct quantiles *quantiles; // the same
};

// Release them even on failure.
MUST_CHECK struct error *latencies_init(struct latencies *latencies, struct query *query, bool only_recursive);
void latencies_fini(struct latencies *latencies);
SCOPE_FINISHES(latencies)
