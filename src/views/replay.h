// Calls in the order of their times, one line an entry or exit.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct replay_options {
    const char *fields, *column_offset;
    bool flat, column_view, task_newline, no_comment, no_merge, libname, no_args, srcline, fold;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *replay_check(const struct replay_options *options);
MUST_CHECK struct error *replay_print(struct query *query, const struct replay_options *options, struct output *out);

// ---- Piece by piece, for a recording that grows ----

struct replay;

MUST_CHECK struct error *replay_create(struct query *query, const struct replay_options *options, struct replay **out);
void replay_destroy(struct replay *replay);
SCOPE_DESTROYS(replay)

// The merge of the query that the options ask for.
struct call_source *replay_open_calls(const struct replay *replay);
// Prints a merge of the query to its end, or until another thread sets `stops`, which may be NULL.
MUST_CHECK struct error *replay_add(struct replay *replay, struct call_source *source, const bool *stops,
                                    struct output *out);
// The last entry waits to see if its exit can share its line. This prints it, if it is no later than `time`.
void replay_show_running(struct replay *replay, uint64_t time);
// Prints the calls that the query has left, and lists those that never ended.
MUST_CHECK struct error *replay_finish(struct replay *replay, struct output *out);
