// The call tree, or a function's backtraces and callees, in the layout of uftrace's graph.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct graph_options {
    const char *fields;
    const char *function; // NULL for the whole tree
    bool of_tasks, srcline;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *graph_check(const struct graph_options *options);
MUST_CHECK struct error *graph_print(struct query *query, const struct graph_options *options, struct output *out);
