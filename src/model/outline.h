// A call tree together with what it takes to show it: its names, its unit, and what its counts mean.
#pragma once

#include "model/call_tree.h"

// It owns nothing.
struct outline {
    const struct call_tree *tree;
    node_id top; // what lies below this node is the outline
    struct query *query;
};

// Of a node or a function. A count is of calls, or of the samples that have it anywhere in their stack.
struct weights {
    uint64_t total, self, count;
};

static inline struct catalog *outline_catalog(const struct outline *outline)
{
    return &outline->query->recording->catalog;
}

static inline bool outline_is_sampled(const struct outline *outline)
{
    return outline->query->recording->samples;
}

static inline uint64_t outline_total(const struct outline *outline)
{
    return call_tree_callee_time(outline->tree, outline->top);
}

static inline struct weights outline_weights(const struct outline *outline, node_id node)
{
    struct call_sum sum = call_tree_total(outline->tree, node);
    return (struct weights){sum.time, call_tree_self_time(outline->tree, node), sum.count};
}

// Parents first.
#define outline_each(node, outline) \
    for (node_id node = (outline)->top; ((node) = trie_next(&(outline)->tree->trie, (outline)->top, node, true));)

// Folds all tasks into `tree`, with functions told apart by name. Release the tree even on failure.
MUST_CHECK static inline struct error *outline_of_query(struct query *query, struct call_tree *tree,
                                                        struct outline *out)
{
    *out = (struct outline){tree, TRIE_ROOT, query};
    return call_tree_init(tree, query, &(struct call_tree_options){.merges_names = true});
}
