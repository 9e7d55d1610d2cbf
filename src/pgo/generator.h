// Makes a profile from counters. There are four ways: by lines or by probes, each with or without contexts.
#pragma once

#include "pgo/counters.h"
#include "pgo/faults.h"
#include "pgo/subject.h"

struct generator_options {
    struct context_limits limits;
    bool fills_all_functions; // with zeroes; else only those that ran
    bool updates_totals;      // to the sums of their counts
    bool counts_ip_only;
    bool infers_tail_calls;
    uint32_t tail_call_depth;
    bool lists_addresses; // in warnings
};

// Uses up the counters' counts. The profile's names must be the subject's.
MUST_CHECK struct error *profile_generate(struct pgo_subject *subject, struct counters *counters,
                                          const struct generator_options *options, const struct notices *notices,
                                          struct profile *profile);

// ---- Shared by the four ways ----

struct covered_step {
    step_id id;
    uint64_t count;
};

struct generator {
    struct pgo_subject *subject;
    const struct counters *counters;
    const struct generator_options *options;
    struct profile *profile;
    struct count_groups ranges, branches;
    struct faults faults;
    VECTOR(struct covered_step) covered;
    id_vector covered_index; // by step id, plus one
};

// Sets `covered` to the instructions that ran under a context. Without contexts, the others of their functions are
// there too, with a count of zero.
void generator_cover(struct generator *generator, node_id context);
// What all ways but that by probes with contexts end with.
void generator_update_totals(struct generator *generator);
void generator_raise_to_targets(struct generator *generator);

void generate_by_lines(struct generator *generator);
void generate_by_lines_in_contexts(struct generator *generator);
void generate_by_probes(struct generator *generator);
void generate_by_probes_in_contexts(struct generator *generator);
