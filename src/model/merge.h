// The calls of all of a query's tasks in the order of their times.
#pragma once

#include "model/query.h"

// Each batch is a run of one task's events. A task is open only between its first event and its last.
struct call_source *merge_create(struct query *query);
// The same, with each task's runs of identical calls folded: see repeats.h.
struct call_source *merge_create_folded(struct query *query);
// Hands a merge to the consumer, up to its end or until that has left `*failure` other than zero.
MUST_CHECK struct error *merge_by_time_until(struct query *query, call_consumer *consume, void *context,
                                             const int *failure);
