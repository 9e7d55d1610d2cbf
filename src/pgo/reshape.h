// Changes to a finished profile that make it smaller, or easier for a compiler to read.
#pragma once

#include "model/profile.h"

struct cold_options {
    bool trims, merges;
    uint32_t merged_depth; // cold contexts are merged under this many of their last frames
    bool trims_top_level_only;
};

// Trims or merges the contexts whose total is less than `threshold`.
void profile_drop_cold_contexts(struct profile *profile, uint64_t threshold, const struct cold_options *options);
// For a profile without contexts.
void profile_drop_cold_functions(struct profile *profile, uint64_t threshold);
// Which inlined functions are added to their own profile too.
struct nest_options {
    bool copies_all;
    // Those that may be in another source file than their caller, where only LTO could inline them. From a name to a
    // number for its file, other than zero; or NULL.
    const struct map *units;
};

// Turns contexts into inlined functions.
void profile_nest(struct profile *profile, const struct nest_options *options);
// Drops the initialisers that have one name in every unit, whose counts a compiler would give to the wrong ones.
void profile_drop_ambiguous(struct profile *profile);
