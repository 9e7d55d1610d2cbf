// What each function does from one moment to the next, by calls or by samples. Its memory follows the number of
// functions and the depth of the stacks.
#pragma once

#include "model/naming.h"
#include "model/samples.h"

// An entry that the filter has held back takes time back from its caller, so a recent time may be below zero.
struct activity_figures {
    uint64_t count; // of calls that began, or of samples in its own code
    uint64_t self, total;
};

// Functions that have the same name share a row.
struct activity_row {
    struct activity_figures recent, earlier;
    const char *name;
    uint64_t mark; // how many times it is on the marked stack; or the last sample that it was in
};

// All zeroes is empty.
struct activity {
    VECTOR(struct activity_row) rows;
    // The rest is private.
    struct naming naming;                 // of the rows
    VECTOR(struct activity_stack) stacks; // by task
    uint32_t marked_task;                 // plus one
    uint64_t sample_count;
};

void activity_fini(struct activity *activity);

// One activity takes one of these two.
void activity_add_calls(struct activity *activity, struct catalog *catalog, struct call_batch batch);
void activity_add_samples(struct activity *activity, const struct samples *samples, struct sample_batch batch);
// Charges the open calls up to `time`.
void activity_settle(struct activity *activity, uint64_t time);
// Makes the recent figures earlier ones.
void activity_age(struct activity *activity);
