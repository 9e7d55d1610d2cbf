// An outline by function, and by pair of caller and callee. Time in a recursion counts once.
#pragma once

#include "model/outline.h"

// The first vertex stands for whatever calls the outermost functions. It has the total of them all.
enum { GRAPH_ROOT = 0 };

struct vertex {
    function_id function;
    uint32_t active; // while the graph is made: how many times it is on the path
    struct weights weights;
};

struct edge {
    uint32_t caller, callee; // vertices
    uint32_t active;
    uint64_t count;
    uint64_t time;       // for which this pair was on the stack
    uint64_t outer_time; // the part of it in which the callee was not running already; these add up to its total
};

struct call_graph {
    VECTOR(struct vertex) vertices;
    VECTOR(struct edge) edges;
    uint32_t *vertex_of; // by function; GRAPH_ROOT if it has none
    struct map edge_ids; // by trie_edge() of its vertices, plus one
};

void call_graph_init(struct call_graph *graph, const struct outline *outline, bool wants_edges);
void call_graph_fini(struct call_graph *graph);
SCOPE_FINISHES(call_graph)

// The edge that leads to a node of the outline.
uint32_t call_graph_edge_of(const struct call_graph *graph, const struct outline *outline, node_id node);
