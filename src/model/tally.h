// Counts and times for each function and each task of a query.
#pragma once

#include "model/figures.h"
#include "model/quantiles.h"
#include "model/slices.h"

// Functions that have the same name share a row.
struct tally_row {
    uint64_t calls;
    uint64_t total; // the time for which it was on the stack, however many times over
    uint64_t self;
    function_id function; // the first that was called
    struct spread totals, selves;
};

struct tally_task {
    uint64_t calls, total;
    uint64_t idle; // the part of the total that it was off the processor
};

struct tally_options {
    bool wants_spreads, wants_quantiles;
};

struct tally {
    VECTOR(struct tally_row) rows;
    struct tally_task *tasks;
    struct quantiles *quantiles; // of total times, by row; NULL unless wanted
};

// Release the tally even on failure.
MUST_CHECK struct error *tally_init(struct tally *tally, struct query *query, const struct tally_options *options);
void tally_fini(struct tally *tally);
SCOPE_FINISHES(tally)
