// The tree of paths that `report -g` prints under a row.
#pragma once

#include "base/output.h"
#include "model/sample_table.h"

struct sample_tree_options {
    bool is_full; // even where the tree only repeats a part of another
    uint64_t depth;
    double least_percent;
};

struct sample_trees;

// The table has paths, and must outlive the trees.
struct sample_trees *sample_trees_create(const struct sample_table *table, const struct sample_tree_options *options);
void sample_trees_destroy(struct sample_trees *trees);
SCOPE_DESTROYS(sample_trees)

// Whether the row's tree was always entered from one and the same row, whose own tree therefore shows it.
bool sample_trees_is_repeated(const struct sample_trees *trees, uint32_t row);
void sample_trees_print(struct sample_trees *trees, uint32_t row, struct output *out);
