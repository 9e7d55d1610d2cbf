// Completes stacks that are deeper than the kernel's copy, from the memory of the running thread.
//
// That memory cannot be read at the instant of the sample. So a thread whose stacks are cut is read again and again,
// and a sample is completed only if the readings before and after it both hold its outermost return addresses, agree
// on all that lie beyond, and have agreed for a while. Each disagreement doubles that while.
#pragma once

#include "symbols/unwind.h"

struct joiner {
    VECTOR(struct watched_thread) threads; // all zeroes is none
};

// Reads the stacks that have been cut lately. Call it every few milliseconds for as long as it returns true.
bool joiner_look(struct joiner *joiner);

struct cut_stack {
    int32_t pid, tid;
    uint64_t time; // of the monotonic clock
    const struct address_space *space;
    struct unwind_state state; // where the walk stopped
};

// Appends the missing callers to `result`, or returns false and leaves it as it was.
bool joiner_complete(struct joiner *joiner, struct unwinder *unwinder, const struct cut_stack *cut,
                     struct unwind_result *result);
void joiner_fini(struct joiner *joiner);
