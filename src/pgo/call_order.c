#include "pgo/call_order.h"

#include "base/memory.h"

// Vertices are numbered in the order of their names, so that the result depends on nothing else.
struct edge {
    uint32_t from, to;
    uint64_t weight;
    bool is_in_tree;
};

struct vertex {
    name_id name;
    uint32_t first_edge, end_edge, next_edge;
    uint32_t number, lowest; // of the search, from one on
    uint32_t component;      // zero while that is open
    uint32_t leader, waits_for;
    bool is_placed;
};

struct graph {
    VECTOR(struct vertex) vertices;
    VECTOR(struct edge) edges; // by both ends
    id_vector open, path;
    uint32_t next_number;
    bool sorts_cycles;
    id_vector *out; // callees first
};

uint64_t context_weight(const struct profile_node *context)
{
    const struct profile_body *caller = &context->parent->body;
    if (!caller->exists || !context->body.exists)
        return 0;
    return MAX(body_target_count(caller, context->site, context->name), body_entry_estimate(&context->body));
}

// `weights` gets, for each pair of names, the sum plus one.
static void gather(const struct profile_node *parent, uint32_t *is_present, struct map *weights)
{
    vector_each (link, &parent->children) {
        is_present[link->name] = true;
        if (parent->parent) {
            uint64_t *weight = map_put(weights, (uint64_t)parent->name << 32 | link->name);
            *weight = MAX(*weight, 1);
            count_add(weight, context_weight(link->node));
        }
        gather(link->node, is_present, weights);
    }
}

static int compare_names(const void *left, const void *right, void *profile)
{
    return strcmp(profile_name(profile, ((const struct vertex *)left)->name),
                  profile_name(profile, ((const struct vertex *)right)->name));
}

static int compare_ends(const void *left, const void *right)
{
    const struct edge *first = left, *second = right;
    return first->from != second->from ? COMPARE(first->from, second->from) : COMPARE(first->to, second->to);
}

static void build(struct graph *graph, const struct profile *profile, uint64_t cold)
{
    SCOPED(memory) uint32_t *vertex_of = NEW_ARRAY(uint32_t, profile->names.strings.count + 1);
    SCOPED(map) struct map weights = {0};
    gather(profile->root, vertex_of, &weights);
    vector_reserve(&graph->vertices, 1);
    for (name_id name = 0; name < profile->names.strings.count; name++)
        if (vertex_of[name])
            vector_push(&graph->vertices, (struct vertex){name});
    struct vertex *vertices = graph->vertices.items;
    qsort_r(vertices, graph->vertices.count, sizeof(*vertices), compare_names, (void *)profile);
    for (uint32_t i = 0; i < graph->vertices.count; i++)
        vertex_of[vertices[i].name] = vertices[i].leader = i;
    map_each (pair, &weights)
        if (!cold || pair->value - 1 > cold)
            vector_push(&graph->edges,
                        (struct edge){vertex_of[pair->key >> 32], vertex_of[(name_id)pair->key], pair->value - 1});
    vector_sort(&graph->edges, compare_ends);
    for (uint32_t i = 0; i < graph->edges.count; i++) {
        struct vertex *from = &vertices[graph->edges.items[i].from];
        if (!from->end_edge)
            from->first_edge = from->next_edge = i;
        from->end_edge = i + 1;
    }
}

// ---- Inside a cycle ----

static uint32_t leader_of(struct vertex *vertices, uint32_t id)
{
    while (vertices[id].leader != id)
        id = vertices[id].leader = vertices[vertices[id].leader].leader;
    return id;
}

struct ranked_edge {
    struct edge *edge;
    size_t position;
};

typedef VECTOR(struct ranked_edge) ranked_vector;

static int compare_weights(const void *left, const void *right)
{
    const struct ranked_edge *first = left, *second = right;
    int order = COMPARE(second->edge->weight, first->edge->weight);
    return order ? order : COMPARE(first->position, second->position);
}

// Marks the heaviest spanning tree, and lists the component's edges by weight.
static void span_component(struct graph *graph, const uint32_t *members, size_t count, ranked_vector *edges)
{
    struct vertex *vertices = graph->vertices.items;
    for (const uint32_t *id = members; id < members + count; id++)
        for (uint32_t i = vertices[*id].first_edge; i < vertices[*id].end_edge; i++)
            if (vertices[graph->edges.items[i].to].component == vertices[*id].component)
                vector_push(edges, (struct ranked_edge){&graph->edges.items[i], edges->count});
    vector_sort(edges, compare_weights);
    vector_each (ranked, edges) {
        struct edge *edge = ranked->edge;
        uint32_t first = leader_of(vertices, edge->from), second = leader_of(vertices, edge->to);
        vertices[first].leader = second;
        edge->is_in_tree = first != second;
        vertices[edge->to].waits_for += edge->is_in_tree;
    }
}

static void sort_component(struct graph *graph, uint32_t *members, size_t count)
{
    struct vertex *vertices = graph->vertices.items;
    SCOPED(vector) ranked_vector edges = {0};
    SCOPED(vector) id_vector queue = {0};
    span_component(graph, members, count, &edges);
    vector_each (ranked, &edges) {
        struct vertex *from = &vertices[ranked->edge->from];
        if (!from->waits_for && !from->is_placed)
            vector_push(&queue, ranked->edge->from);
        from->is_placed = true;
    }
    for (size_t next = 0; next < queue.count; next++) {
        const struct vertex *from = &vertices[queue.items[next]];
        members[count - 1 - next] = queue.items[next];
        for (const struct edge *edge = graph->edges.items + from->first_edge;
             edge < graph->edges.items + from->end_edge; edge++)
            if (edge->is_in_tree && !--vertices[edge->to].waits_for)
                vector_push(&queue, edge->to);
    }
}

// ---- Strongly connected components, by Tarjan's method ----

static void close_component(struct graph *graph, uint32_t root)
{
    size_t start = graph->out->count;
    for (uint32_t id = ~root; id != root;) {
        id = *vector_push(graph->out, graph->open.items[--graph->open.count]);
        graph->vertices.items[id].component = root + 1;
    }
    if (graph->sorts_cycles && graph->out->count - start > 1)
        sort_component(graph, graph->out->items + start, graph->out->count - start);
}

static void visit(struct graph *graph, uint32_t id)
{
    graph->vertices.items[id].number = graph->vertices.items[id].lowest = ++graph->next_number;
    vector_push(&graph->open, id);
    vector_push(&graph->path, id);
}

static void search_from(struct graph *graph, uint32_t start)
{
    struct vertex *vertices = graph->vertices.items;
    for (visit(graph, start); graph->path.count;) {
        uint32_t id = *vector_last(&graph->path);
        struct vertex *vertex = &vertices[id];
        if (vertex->next_edge == vertex->end_edge) {
            graph->path.count--;
            if (vertex->lowest == vertex->number)
                close_component(graph, id);
            continue;
        }
        // An edge to a new vertex is looked at again, once the search has come back.
        uint32_t to = graph->edges.items[vertex->next_edge].to;
        if (!vertices[to].number) {
            visit(graph, to);
            continue;
        }
        if (!vertices[to].component)
            vertex->lowest = MIN(vertex->lowest, vertices[to].lowest);
        vertex->next_edge++;
    }
}

void call_order_list(const struct profile *profile, uint64_t cold, bool sorts_cycles, id_vector *out)
{
    SCOPED(vector) id_vector callees_first = {0};
    struct graph graph = {.sorts_cycles = sorts_cycles, .out = &callees_first};
    build(&graph, profile, cold);
    for (uint32_t id = 0; id < graph.vertices.count; id++)
        if (!graph.vertices.items[id].number)
            search_from(&graph, id);
    for (size_t i = callees_first.count; i--;)
        vector_push(out, graph.vertices.items[callees_first.items[i]].name);
    vector_fini(&graph.vertices);
    vector_fini(&graph.edges);
    vector_fini(&graph.open);
    vector_fini(&graph.path);
}
