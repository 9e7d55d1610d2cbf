// Decides for the whole program what the compiler should inline, from the weights of contexts and the sizes of their
// code. The contexts that are not inlined are merged into their function's own profile.
#pragma once

#include "model/profile_summary.h"
#include "pgo/subject.h"

struct preinliner_options {
    bool uses_code_sizes; // else a function is as large as its number of places
    bool replays;         // inlines just what was inlined in the sampled build
    bool sorts_cycles;
    uint32_t hot_threshold, cold_threshold; // bytes
    uint32_t earlier_inlining_factor;
    uint32_t growth_limit, least_budget, largest_budget;
    size_t jobs; // see workers_count()
};

// `summary` is of the profile, and `cold` is the largest count that is cold.
void profile_preinline(struct profile *profile, struct pgo_subject *subject, const struct profile_summary *summary,
                       uint64_t cold, const struct preinliner_options *options);
