// The hottest call stacks, in the layout of llvm-xray's stack.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct stack_options {
    const char *top, *format, *aggregation, *function;
    bool per_thread, aggregates, all_stacks, stats;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *stack_check(const struct stack_options *options);
MUST_CHECK struct error *stack_print(struct query *query, const struct stack_options *options, struct output *out);
