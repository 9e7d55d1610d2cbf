#include "model/comparison.h"

#include "model/sample_calls.h"
#include "model/ticks.h"

#include <math.h>

// NULL for a trace.
static const struct sample_event *event_of(const struct query *query)
{
    const struct samples *samples = query->recording->samples;
    bool has_event = samples && samples_folded_event(samples) < samples->events.count;
    return has_event ? &samples->events.items[samples_folded_event(samples)] : NULL;
}

bool comparison_is_direct(const struct query *a, const struct query *b)
{
    if (a->unit != b->unit || a->unit == UNIT_NANOSECONDS)
        return a->unit == b->unit;
    const struct sample_event *of_a = event_of(a), *of_b = event_of(b);
    return of_a && of_b ? strcmp(of_a->name, of_b->name) == 0 : of_a == of_b;
}

function_id *comparison_match_names(const struct outline *from, const struct call_graph *from_graph,
                                    const struct outline *to, const struct call_graph *to_graph)
{
    SCOPED(interner) struct interner names = {0};
    for (size_t i = 1; i < to_graph->vertices.count; i++)
        interner_add(&names, catalog_name(outline_catalog(to), to_graph->vertices.items[i].function));
    function_id *twins = NEW_ARRAY(function_id, outline_catalog(from)->functions.count);
    for (size_t i = 1; i < from_graph->vertices.count; i++) {
        function_id function = from_graph->vertices.items[i].function;
        uint32_t name = 0;
        bool is_there = interner_find(&names, catalog_name(outline_catalog(from), function), &name);
        twins[function] = is_there ? to_graph->vertices.items[name + 1].function : NO_TWIN;
    }
    return twins;
}

static uint64_t total_of(const struct compared *side)
{
    return side->graph.vertices.items[GRAPH_ROOT].weights.total;
}

struct error *comparison_init(struct comparison *comparison, struct query *a, struct query *b, bool wants_shares)
{
    *comparison = (struct comparison){0};
    struct compared *sides = comparison->sides;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct query *query = side == SIDE_A ? a : b;
        const struct sample_event *event = event_of(query);
        TRY(outline_of_query(query, &sides[side].tree, &sides[side].outline));
        call_graph_init(&sides[side].graph, &sides[side].outline, false);
        sides[side].is_noisy = event && !event->is_trace && !event->lacks_counts;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        sides[side].twins = comparison_match_names(&sides[side].outline, &sides[side].graph, &sides[!side].outline,
                                                   &sides[!side].graph);
    comparison->is_of_shares =
        (wants_shares || !comparison_is_direct(a, b)) && total_of(&sides[SIDE_A]) && total_of(&sides[SIDE_B]);
    return NULL;
}

void comparison_fini(struct comparison *comparison)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        call_tree_fini(&comparison->sides[side].tree);
        call_graph_fini(&comparison->sides[side].graph);
        free(comparison->sides[side].twins);
    }
}

struct weights comparison_scale(const struct comparison *comparison, enum side side, struct weights weights)
{
    if (side == SIDE_B || !comparison->is_of_shares)
        return weights;
    __uint128_t from = total_of(&comparison->sides[SIDE_A]), to = total_of(&comparison->sides[SIDE_B]);
    return (struct weights){saturate((weights.total * to + from / 2) / from),
                            saturate((weights.self * to + from / 2) / from), weights.count};
}

node_id *comparison_match_nodes(const struct comparison *comparison, enum side side)
{
    const struct compared *own = &comparison->sides[side];
    node_id *twins = NEW_ARRAY(node_id, own->tree.trie.nodes.count);
    for (node_id id = 1; id < own->tree.trie.nodes.count; id++) {
        const struct trie_node *node = trie_node(&own->tree.trie, id);
        if (!node->parent || twins[node->parent])
            twins[id] = trie_find(&comparison->sides[!side].tree.trie, twins[node->parent], own->twins[node->key]);
    }
    return twins;
}

// `children` has those of the branches that have been expanded, by trie_edge().
static branch_id find_child(struct explorer *explorer, struct map *children, branch_id parent, function_id function)
{
    bool is_new = !explorer->branches.items[parent].first_child;
    const struct branch *branch = explorer_expand(explorer, parent);
    for (branch_id id = branch->first_child; is_new && id < branch->first_child + branch->child_count; id++)
        *map_put(children, trie_edge(parent, explorer->branches.items[id].function)) = id;
    return (branch_id)map_get(children, trie_edge(parent, function));
}

uint64_t *comparison_match_excerpt(const struct comparison *comparison, enum side side, const struct explorer *explorer,
                                   const struct excerpt *excerpt)
{
    SCOPED(explorer) struct explorer other = {0};
    SCOPED(map) struct map children = {0};
    SCOPED(vector) VECTOR(branch_id) path = {0}; // of twins, by depth; it ends where they do
    (explorer->goes_up ? explorer_init_bottom_up : explorer_init_top_down)(&other, &comparison->sides[!side].outline);
    uint64_t *totals = NEW_ARRAY(uint64_t, excerpt->items.count);
    vector_each (item, &excerpt->items) {
        if (path.count < item->depth)
            continue;
        path.count = item->depth;
        branch_id twin = BRANCH_ROOT;
        if (item->depth)
            twin = find_child(&other, &children, *vector_last(&path),
                              comparison->sides[side].twins[explorer->branches.items[item->branch].function]);
        if (item->depth && !twin)
            continue;
        vector_push(&path, twin);
        totals[item - excerpt->items.items] =
            comparison_scale(comparison, !side, other.branches.items[twin].weights).total;
    }
    return totals;
}

// A count of samples is taken to follow Poisson's law, so a total t of n samples has the variance t * t / n.
double comparison_noise(const struct comparison *comparison, struct weights a, struct weights b)
{
    const double deviations = 3;
    const struct weights scaled[SIDE_COUNT] = {a, b};
    double variance = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (comparison->sides[side].is_noisy && scaled[side].count)
            variance += (double)scaled[side].total * (double)scaled[side].total / (double)scaled[side].count;
    return deviations * sqrt(variance);
}
