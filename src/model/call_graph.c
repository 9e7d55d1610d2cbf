#include "model/call_graph.h"

struct step {
    uint32_t vertex, edge;
};

static uint32_t add_vertex(struct call_graph *graph, function_id function)
{
    if (!graph->vertex_of[function]) {
        graph->vertex_of[function] = (uint32_t)graph->vertices.count;
        vector_push(&graph->vertices, (struct vertex){function});
    }
    return graph->vertex_of[function];
}

static uint32_t add_edge(struct call_graph *graph, uint32_t caller, uint32_t callee)
{
    uint64_t *id = map_put(&graph->edge_ids, trie_edge(caller, callee));
    if (!*id) {
        vector_push(&graph->edges, (struct edge){caller, callee});
        *id = graph->edges.count;
    }
    return (uint32_t)*id - 1;
}

// Each call counts, but a sample only once.
static uint64_t count_of(struct call_sum sum, uint32_t active, bool is_sampled)
{
    return is_sampled && active ? 0 : sum.count;
}

static void enter(struct call_graph *graph, const struct step *step, struct call_sum sum, bool is_sampled)
{
    struct vertex *vertex = &graph->vertices.items[step->vertex];
    if (graph->edges.count) {
        struct edge *edge = &graph->edges.items[step->edge];
        edge->count += count_of(sum, edge->active, is_sampled);
        edge->time += edge->active++ ? 0 : sum.time;
        edge->outer_time += vertex->active ? 0 : sum.time;
    }
    vertex->weights.count += count_of(sum, vertex->active, is_sampled);
    vertex->weights.total += vertex->active++ ? 0 : sum.time;
    vertex->weights.self += sum.time;
    struct weights *caller = &graph->vertices.items[step[-1].vertex].weights;
    if (step[-1].vertex == GRAPH_ROOT)
        caller->total += sum.time;
    else
        caller->self -= sum.time;
    if (step[-1].vertex == GRAPH_ROOT || !is_sampled)
        graph->vertices.items[GRAPH_ROOT].weights.count += sum.count;
}

static void leave(struct call_graph *graph, struct step step)
{
    graph->vertices.items[step.vertex].active--;
    if (graph->edges.count)
        graph->edges.items[step.edge].active--;
}

void call_graph_init(struct call_graph *graph, const struct outline *outline, bool wants_edges)
{
    *graph = (struct call_graph){.vertex_of = NEW_ARRAY(uint32_t, outline_catalog(outline)->functions.count)};
    vector_extend(&graph->vertices, 1);
    SCOPED(vector) VECTOR(struct step) path = {0};
    vector_extend(&path, 1);
    uint32_t top_depth = trie_node(&outline->tree->trie, outline->top)->depth;
    outline_each (id, outline) {
        const struct trie_node *node = trie_node(&outline->tree->trie, id);
        while (path.count > node->depth - top_depth)
            leave(graph, path.items[--path.count]);
        struct step step = {add_vertex(graph, node->key)};
        if (wants_edges)
            step.edge = add_edge(graph, vector_last(&path)->vertex, step.vertex);
        enter(graph, vector_push(&path, step), call_tree_total(outline->tree, id), outline_is_sampled(outline));
    }
}

void call_graph_fini(struct call_graph *graph)
{
    vector_fini(&graph->vertices);
    vector_fini(&graph->edges);
    free(MOVE(graph->vertex_of));
    map_fini(&graph->edge_ids);
}

uint32_t call_graph_edge_of(const struct call_graph *graph, const struct outline *outline, node_id id)
{
    const struct trie *trie = &outline->tree->trie;
    const struct trie_node *node = trie_node(trie, id);
    uint32_t caller = node->parent == outline->top ? GRAPH_ROOT : graph->vertex_of[trie_node(trie, node->parent)->key];
    return (uint32_t)map_get(&graph->edge_ids, trie_edge(caller, graph->vertex_of[node->key])) - 1;
}
