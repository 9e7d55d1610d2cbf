// Calls in the order of their times, one line an entry or exit.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct replay_options {
    const char *fields, *column_offset;
    bool flat, column_view, task_newline, no_comment, no_merge, libname, no_args, srcline;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *replay_check(const struct replay_options *options);
MUST_CHECK struct error *replay_print(struct query *query, const struct replay_options *options, struct output *out);
