// How long each function's calls take, in the layout of llvm-xray's account.
#pragma once

#include "base/output.h"
#include "model/query.h"

struct account_options {
    const char *format, *sort, *order, *top, *function, *histogram, *slowest;
    bool only_recursive, threads, cpus, verbose;
};

// Finds what is wrong with the options before there is a recording.
MUST_CHECK struct error *account_check(const struct account_options *options);
MUST_CHECK struct error *account_print(struct query *query, const struct account_options *options,
                                       const struct notices *notices, struct output *out);
