// A query's calls, folded into a trie whose keys are functions.
#pragma once

#include "model/figures.h"
#include "model/naming.h"
#include "model/slices.h"
#include "model/trie.h"

struct call_tree_options {
    bool by_task;      // the root's children stand for tasks, which are their keys, and have no figures
    bool by_tid;       // the same, but their keys are tids, so that tasks which share one share a tree
    bool merges_names; // the first function that was called stands for all that have its name
};

struct call_tree {
    struct trie trie;
    VECTOR(struct call_figures) figures; // by node
    struct call_tree_options options;
    struct naming naming; // if it merges names
};

// Release the tree even on failure.
MUST_CHECK struct error *call_tree_init(struct call_tree *tree, struct query *query,
                                        const struct call_tree_options *options);
void call_tree_fini(struct call_tree *tree);
SCOPE_FINISHES(call_tree)

// The key of a function that it has met.
static inline function_id call_tree_key(const struct call_tree *tree, function_id function)
{
    const struct naming *naming = &tree->naming;
    return tree->options.merges_names ? naming->firsts.items[naming->numbers.items[function] - 1] : function;
}

// Of all the calls that end a node's path.
struct call_sum call_tree_total(const struct call_tree *tree, node_id node);
// The sum of the totals of its children.
uint64_t call_tree_callee_time(const struct call_tree *tree, node_id node);
uint64_t call_tree_self_time(const struct call_tree *tree, node_id node);

// An empty tree, and the way to fill it from another: adds the figures of `from` to the child of `parent` that has
// the same key, and returns that child.
void call_tree_init_empty(struct call_tree *tree);
node_id call_tree_add(struct call_tree *tree, node_id parent, const struct call_tree *other, node_id from);

// One whole call.
struct tree_call {
    node_id node;
    bool is_leaf;
    uint64_t duration, self, end;
};

typedef void tree_call_visitor(void *context, const struct tree_call *call);
// Reads again the query that the tree was made from, for figures that need each call.
MUST_CHECK struct error *call_tree_visit(struct call_tree *tree, struct query *query, tree_call_visitor *visit,
                                         void *context);

// ---- A batch at a time, for a view that shows the tree while it grows ----

struct call_tree_builder;

// The tree starts out empty, with its options set.
struct call_tree_builder *call_tree_builder_create(struct call_tree *tree, struct query *query);
void call_tree_builder_destroy(struct call_tree_builder *builder);
SCOPE_DESTROYS(call_tree_builder)

// The batches are those of query_open_in_turn().
void call_tree_builder_add(struct call_tree_builder *builder, struct call_batch batch);
// Gives a trace's open calls their time up to that of the last event. It goes to CLASS_PARTIAL, and stays there.
void call_tree_builder_settle(struct call_tree_builder *builder, uint64_t time);
