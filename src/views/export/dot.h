// The call graph for Graphviz, with the figures of llvm-xray's graph and graph-diff.
#pragma once

#include "model/call_graph.h"
#include "model/quantiles.h"
#include "views/export/export.h"

enum statistic {
    STATISTIC_NONE,
    STATISTIC_COUNT,
    STATISTIC_LEAST,
    STATISTIC_MEDIAN,
    STATISTIC_90,
    STATISTIC_99,
    STATISTIC_MOST,
    STATISTIC_SUM,
    STATISTIC_LIMIT,
};

struct dot_style {
    enum statistic edge_label, vertex_label, edge_color, vertex_color;
    uint64_t name_length;
};

// With no statistic at all, edges are labelled with `usual`.
MUST_CHECK struct error *dot_style_parse(const struct dot_options *options, enum statistic usual,
                                         struct dot_style *out);

// A trace's figures are of whole calls, at every level of a recursion. Samples have only a count and a sum.
struct dot_graph {
    struct call_tree tree;
    struct outline outline;
    struct call_graph graph;
    struct dot_figures {
        double values[STATISTIC_LIMIT]; // times are in seconds, if they can be
    } *vertices, *edges;
};

// Release the graph even on failure.
MUST_CHECK struct error *dot_graph_init(struct dot_graph *graph, struct query *query, const struct dot_style *style,
                                        bool merges_names);
void dot_graph_fini(struct dot_graph *graph);
SCOPE_FINISHES(dot_graph)

// Printable text within quotes. In a record's label, more has a meaning.
void dot_print_text(struct output *out, const char *text, size_t length_limit, bool is_record);
// The colour at `position`, from 0 to 1, among evenly spaced stops.
uint32_t dot_color(const uint32_t *stops, size_t count, double position);
