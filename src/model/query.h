// A recording seen through the filter: where every view of calls gets its events.
#pragma once

#include "model/recording.h"
#include "model/window.h"

struct query {
    struct recording *recording;
    struct rules *rules;
    struct schedule *schedule; // NULL if none is needed
    enum unit unit;            // of the times that come out
    bool has_found_calls;
};

// The recording must outlive the query.
MUST_CHECK struct error *query_create(struct recording *recording, const struct filter_options *options,
                                      const struct notices *notices, struct query **out);
void query_destroy(struct query *query);
SCOPE_DESTROYS(query)

// How many of the times that come out make a second; zero if that is unknown, or if they are weights.
uint64_t query_frequency(const struct query *query);
// Whether what comes out may differ from what was recorded.
bool query_is_filtered(const struct query *query);
// The same, but for the choice of tasks.
bool query_changes_calls(const struct query *query);
// Makes an array that says of each function whether it matches. It is an error if none does, which names `what`.
MUST_CHECK struct error *query_choose_functions(const struct query *query, const char *what, const char *text,
                                                bool **out);

bool query_has_task(const struct query *query, uint32_t task);
MUST_CHECK struct error *query_open_task(struct query *query, uint32_t task, struct call_source **out);

// All of one task, then all of the next, on the caller's thread. slices.h has the quicker ways.
struct call_source *query_open_in_turn(struct query *query);

struct filter;

// For one task.
void query_init_filter(const struct query *query, struct filter *filter);
// How many threads are worth starting to read it.
size_t query_worker_count(const struct query *query);
