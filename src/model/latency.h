// The durations of each function's whole calls, at every level of a recursion. A call whose entry or exit is not in
// the stream has none.
#pragma once

#include "model/quantiles.h"
#include "model/slices.h"
#include "model/summed.h"

// The series of each is its function.
typedef void whole_call_consumer(void *context, const struct series_value *calls, size_t count);

// With `only_recursive`, just the calls that end between a function's second entry on a stack and its last exit there.
MUST_CHECK struct error *latency_each_call(struct query *query, bool only_recursive, whole_call_consumer *consume,
                                           void *context);

// The same for a summary, path by path. `buckets` is for summed_next().
typedef void summed_consumer(void *context, function_id function, const struct summed *summed, struct cursor buckets);
MUST_CHECK struct error *latency_each_path(struct query *query, summed_consumer *consume, void *context);

struct latencies {
    struct series_sums *rows;    // by function
    struct quantiles *quantiles; // the same
};

// Release them even on failure.
MUST_CHECK struct error *latencies_init(struct latencies *latencies, struct query *query, bool only_recursive);
void latencies_fini(struct latencies *latencies);
SCOPE_FINISHES(latencies)
