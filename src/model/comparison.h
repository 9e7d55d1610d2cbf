// Two queries side by side, with their functions matched by name.
#pragma once

#include "model/call_graph.h"
#include "model/excerpt.h"

enum side { SIDE_A, SIDE_B, SIDE_COUNT };

enum { NO_TWIN = UINT32_MAX };

struct comparison {
    struct compared {
        struct call_tree tree;
        struct outline outline;
        struct call_graph graph; // without edges
        function_id *twins;      // by function: the other side's of the same name, or NO_TWIN
        bool is_noisy;           // its counts are of samples
    } sides[SIDE_COUNT];
    // A's weights are scaled so that its total is B's. That is asked for, or the two measure different things.
    bool is_of_shares;
};

// Whether their weights measure the same thing.
bool comparison_is_direct(const struct query *a, const struct query *b);
// Release the comparison even on failure.
MUST_CHECK struct error *comparison_init(struct comparison *comparison, struct query *a, struct query *b,
                                         bool wants_shares);
void comparison_fini(struct comparison *comparison);
SCOPE_FINISHES(comparison)

// The table of `twins` from one graph to another. The caller frees it.
function_id *comparison_match_names(const struct outline *from, const struct call_graph *from_graph,
                                    const struct outline *to, const struct call_graph *to_graph);

// A side's weights in B's unit.
struct weights comparison_scale(const struct comparison *comparison, enum side side, struct weights weights);
// By node of a side: the other side's node of the same path, or TRIE_ROOT. The caller frees it.
node_id *comparison_match_nodes(const struct comparison *comparison, enum side side);
// By item of an excerpt from a side: the scaled total of the same path on the other side. The caller frees it.
uint64_t *comparison_match_excerpt(const struct comparison *comparison, enum side side, const struct explorer *explorer,
                                   const struct excerpt *excerpt);
// Three standard deviations of the difference of two scaled totals, if chance alone made them differ.
double comparison_noise(const struct comparison *comparison, struct weights a, struct weights b);
