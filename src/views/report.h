// A table of a trace's functions, or of its tasks.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct report_options {
    const char *fields, *sort, *format;
    bool avg_total, avg_self, by_task, srcline;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *report_check(const struct report_options *options);
MUST_CHECK struct error *report_print(struct query *query, const struct report_options *options, struct output *out);

struct report_diff_options {
    const char *policy, *sort_column;
};

// B less A.
MUST_CHECK struct error *report_print_diff(struct query *a, struct query *b, const struct report_options *options,
                                           const struct report_diff_options *diff, struct output *out);
