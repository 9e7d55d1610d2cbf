// From samples and a binary to a compiler's profile, step by step.
#pragma once

#include "pgo/generator.h"
#include "pgo/preinliner.h"
#include "pgo/reshape.h"
#include "pgo/script.h"

enum profile_format { PROFILE_EXTENSIBLE, PROFILE_TEXT, PROFILE_BINARY, PROFILE_GCC };

// A count that is taken from the summary at a cutoff, unless it is given.
struct count_threshold {
    uint32_t cutoff;
    bool is_given;
    uint64_t count;
};

struct profgen_options {
    struct subject_options subject;
    struct sample_selection selection;
    struct unwinder_options unwinder;
    struct generator_options generator;
    struct preinliner_options preinliner;
    struct cold_options cold_contexts;
    struct count_threshold hot, cold;
    bool preinlines, nests, copies_to_top_level, copies_across_units;
    uint32_t density_cutoff, least_density;
    bool uses_offsets, offsets_from_first_segment; // in an unsymbolized profile
    enum profile_format format;
    bool hashes_names, lists_symbols;
};

// Those of llvm-profgen.
#define PROFGEN_DEFAULTS                                                         \
    {                                                                            \
        .unwinder.limits = {UINT32_MAX, UINT32_MAX},                             \
        .generator = {.infers_tail_calls = true, .tail_call_depth = UINT32_MAX}, \
        .preinliner = {.uses_code_sizes = true,                                  \
                       .sorts_cycles = true,                                     \
                       .hot_threshold = 1500,                                    \
                       .earlier_inlining_factor = 100,                           \
                       .growth_limit = 12,                                       \
                       .least_budget = 100,                                      \
                       .largest_budget = 50000},                                 \
        .cold_contexts.merged_depth = 1,                                         \
        .hot.cutoff = 990000,                                                    \
        .cold.cutoff = 999999,                                                   \
        .preinlines = true,                                                      \
        .nests = true,                                                           \
        .density_cutoff = 990000,                                                \
        .least_density = 50,                                                     \
        .uses_offsets = true,                                                    \
    }

// `what` names the option in the error.
MUST_CHECK struct error *profile_format_parse(const char *what, const char *name, enum profile_format *out);

struct profgen {
    struct profgen_options options;
    const struct notices *notices;
    struct profile profile;
    struct pgo_subject *subject;
    struct counters counters;
    struct virtual_unwinder *unwinder;
    bool has_samples, has_profiles;
    uint64_t sample_count; // that had a branch in the binary
    double density;
};

// Reads the binary.
MUST_CHECK struct error *profgen_create(const struct profgen_options *options, const struct notices *notices,
                                        struct profgen **out);
void profgen_destroy(struct profgen *self);
SCOPE_DESTROYS(profgen)

// Inputs add up. Of different kinds, only the first two mix.
MUST_CHECK struct error *profgen_add_script(struct profgen *self, const char *path);
MUST_CHECK struct error *profgen_add_perf_data(struct profgen *self, const char *path, int descriptor);
MUST_CHECK struct error *profgen_add_unsymbolized(struct profgen *self, const char *path);
MUST_CHECK struct error *profgen_add_profile(struct profgen *self, const char *path);

// Call one of these, once, after the last input.
MUST_CHECK struct error *profgen_write(struct profgen *self, struct output *out);
MUST_CHECK struct error *profgen_write_unsymbolized(struct profgen *self, struct output *out);
