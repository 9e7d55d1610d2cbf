// The virtual unwinder turns branch samples into counters. It starts from a sample's stack and undoes the branches from
// newest to oldest, so that each range and branch is counted under the stack that it ran with.
#pragma once

#include "pgo/counters.h"
#include "pgo/subject.h"

struct unwinder_options {
    struct context_limits limits;
    bool ignores_stacks;
    bool counts_ip_only;
    uint64_t period;      // zero leaves counts unscaled
    bool lists_addresses; // in warnings
};

// Addresses are those of the binary's file; any that is not in its code is taken to lie in another.
struct branch_sample {
    uint64_t count, ip;
    const uint64_t *stack; // the sampled address and then return addresses; none in a sample without a stack
    size_t depth;
    const uint64_t *branches; // from and to, newest first
    size_t branch_count;
    bool is_stack_exact; // even in a prologue or an epilogue
};

struct virtual_unwinder;

struct virtual_unwinder *virtual_unwinder_create(struct pgo_subject *subject, const struct unwinder_options *options,
                                                 struct counters *counters);
void virtual_unwinder_destroy(struct virtual_unwinder *unwinder);
SCOPE_DESTROYS(virtual_unwinder)

void virtual_unwinder_add(struct virtual_unwinder *unwinder, const struct branch_sample *sample);
// Fills the counters, and sums up what was wrong with the samples. Returns how many had a branch in the binary.
uint64_t virtual_unwinder_finish(struct virtual_unwinder *unwinder, const struct notices *notices);
