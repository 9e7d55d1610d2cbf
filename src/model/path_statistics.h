// The distribution of the durations of chosen sets of a call tree's calls, which takes another look at each call.
#pragma once

#include "model/call_tree.h"
#include "model/quantiles.h"

struct path_series {
    uint64_t count, self;
    double mean, squares; // the sum of the squared distances from the mean
};

struct path_feed {
    uint32_t series;
    uint32_t next; // of the same calls, plus one
};

// All zeroes is empty.
struct path_statistics {
    VECTOR(struct path_series) series;
    VECTOR(struct path_feed) feeds;
    VECTOR(uint32_t) first_feeds; // by twice the node, plus one for its leaf calls; plus one
    struct map known;             // by a hash of its nodes: a series, plus one
    struct quantiles *quantiles;  // by series
};

// The series of the calls of `nodes` that are leaves, or of those that are not. The same set gives the same series.
uint32_t path_statistics_add(struct path_statistics *statistics, const node_vector *nodes, bool of_leaves);
// `query` is the one that the tree was made from.
MUST_CHECK struct error *path_statistics_measure(struct path_statistics *statistics, struct call_tree *tree,
                                                 struct query *query);
// Of the calls themselves, not as a sample of others.
double path_series_deviation(const struct path_series *series);
void path_statistics_fini(struct path_statistics *statistics);
