// What changed from recording A to recording B.
#pragma once

#include "model/comparison.h"
#include "views/export/export.h"

// As the user wrote them.
struct diff_options {
    const char *sort, *top, *fail_above;
    bool by_path;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *diff_check(const struct diff_options *options);
MUST_CHECK struct error *diff_print_table(const struct comparison *comparison, const struct diff_options *options,
                                          bool is_json, struct output *out);
// An error that says what grew by more than --fail-above, if anything did.
MUST_CHECK struct error *diff_judge(const struct comparison *comparison, const struct diff_options *options);
// In the layout of llvm-xray's graph-diff.
MUST_CHECK struct error *diff_print_dot(struct query *a, struct query *b, const struct dot_options *options,
                                        struct output *out);
