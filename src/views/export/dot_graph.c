#include "views/export/dot.h"

#include "base/text.h"

struct error *dot_style_parse(const struct dot_options *options, enum statistic usual, struct dot_style *out)
{
    static const char *const names[STATISTIC_LIMIT] = {"none", "count", "min", "med", "90p", "99p", "max", "sum"};
    *out = (struct dot_style){.name_length = 40};
    const struct {
        const char *what, *text;
        enum statistic *chosen;
    } choices[] = {{"--edge-label", options->edge_label, &out->edge_label},
                   {"--vertex-label", options->vertex_label, &out->vertex_label},
                   {"--color-edges", options->edge_color, &out->edge_color},
                   {"--color-vertices", options->vertex_color, &out->vertex_color}};
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        size_t row = STATISTIC_NONE;
        if (choices[i].text)
            TRY(text_choose(choices[i].what, choices[i].text, names, &row));
        *choices[i].chosen = (enum statistic)row;
        has_any |= choices[i].text != NULL;
    }
    out->edge_label = has_any ? out->edge_label : usual;
    if (options->name_length)
        TRY(text_to_number("--vertex-label-trun", options->name_length, 1, 4096, &out->name_length));
    return NULL;
}

// The edges' series come first, then the vertices'.
struct measuring {
    const struct call_graph *graph;
    uint32_t *edge_of; // by node
    struct series {
        uint64_t count, least, most;
        __uint128_t sum;
    } *series;
    struct quantiles *quantiles; // NULL unless wanted
};

static void add_duration(const struct measuring *self, uint32_t id, uint64_t duration)
{
    struct series *series = &self->series[id];
    series->least = series->count++ ? MIN(series->least, duration) : duration;
    series->most = MAX(series->most, duration);
    series->sum += duration;
    if (self->quantiles)
        quantiles_add(self->quantiles, id, duration);
}

static void add_call(void *context, const struct tree_call *call)
{
    const struct measuring *self = context;
    uint32_t edge = self->edge_of[call->node];
    add_duration(self, edge, call->duration);
    add_duration(self, (uint32_t)self->graph->edges.count + self->graph->edges.items[edge].callee, call->duration);
}

static struct dot_figures figures_of(const struct measuring *self, uint32_t id, double scale)
{
    const struct series *series = &self->series[id];
    struct dot_figures figures = {{[STATISTIC_COUNT] = (double)series->count,
                                   [STATISTIC_LEAST] = (double)series->least / scale,
                                   [STATISTIC_MOST] = (double)series->most / scale,
                                   [STATISTIC_SUM] = (double)series->sum / scale}};
    for (enum quantile i = 0; self->quantiles && series->count && i < QUANTILE_COUNT; i++)
        figures.values[STATISTIC_MEDIAN + (size_t)i] = (double)quantiles_get(self->quantiles, id, i) / scale;
    return figures;
}

static struct error *measure_calls(struct dot_graph *self, bool wants_quantiles, double scale)
{
    const struct call_graph *graph = &self->graph;
    size_t count = graph->edges.count + graph->vertices.count;
    SCOPED(memory) uint32_t *edge_of = NEW_ARRAY(uint32_t, self->tree.trie.nodes.count);
    SCOPED(memory) struct series *series = NEW_ARRAY(struct series, count);
    SCOPED(quantiles) struct quantiles *quantiles = wants_quantiles ? quantiles_create(0) : NULL;
    struct measuring measuring = {graph, edge_of, series, quantiles};
    outline_each (node, &self->outline)
        edge_of[node] = call_graph_edge_of(graph, &self->outline, node);
    do {
        memset(series, 0, count * sizeof(*series));
        TRY(call_tree_visit(&self->tree, self->outline.query, add_call, &measuring));
    } while (quantiles && quantiles_need_pass(quantiles));
    for (uint32_t id = 0; id < count; id++)
        self->edges[id] = figures_of(&measuring, id, scale);
    return NULL;
}

static void add_whole_calls(struct dot_figures *figures, const struct call_sum *sums)
{
    struct call_sum whole = call_sum_add(sums[CLASS_INNER], sums[CLASS_LEAF]);
    figures->values[STATISTIC_COUNT] += (double)whole.count;
    figures->values[STATISTIC_SUM] += (double)whole.time;
}

// Counts and sums need no second look at the calls, which a summary does not have.
static void sum_calls(struct dot_graph *self, double scale)
{
    outline_each (node, &self->outline) {
        uint32_t edge = call_graph_edge_of(&self->graph, &self->outline, node);
        const struct call_sum *sums = self->tree.figures.items[node].sums;
        add_whole_calls(&self->edges[edge], sums);
        add_whole_calls(&self->vertices[self->graph.edges.items[edge].callee], sums);
    }
    for (size_t i = 0; i < self->graph.edges.count + self->graph.vertices.count; i++)
        self->edges[i].values[STATISTIC_SUM] /= scale;
}

static struct dot_figures sampled_figures(uint64_t count, uint64_t weight, double scale)
{
    return (struct dot_figures){{[STATISTIC_COUNT] = (double)count, [STATISTIC_SUM] = (double)weight / scale}};
}

static bool uses_between(const struct dot_style *style, enum statistic first, enum statistic last)
{
    const enum statistic used[] = {style->edge_label, style->vertex_label, style->edge_color, style->vertex_color};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        if (used[i] >= first && used[i] <= last)
            return true;
    return false;
}

struct error *dot_graph_init(struct dot_graph *self, struct query *query, const struct dot_style *style,
                             bool merges_names)
{
    *self = (struct dot_graph){.outline = {&self->tree, TRIE_ROOT, query}};
    if (query->recording->samples && uses_between(style, STATISTIC_LEAST, STATISTIC_MOST))
        return error_new("%s holds samples, which have a count and a sum but no durations", query->recording->path);
    TRY(call_tree_init(&self->tree, query, &(struct call_tree_options){.merges_names = merges_names}));
    const struct call_graph *graph = &self->graph;
    call_graph_init(&self->graph, &self->outline, true);
    self->edges = NEW_ARRAY(struct dot_figures, graph->edges.count + graph->vertices.count);
    self->vertices = self->edges + graph->edges.count;
    double scale = (double)MAX(query_frequency(query), 1);
    if (uses_between(style, STATISTIC_LEAST, STATISTIC_MOST))
        return measure_calls(self, uses_between(style, STATISTIC_MEDIAN, STATISTIC_99), scale);
    if (!query->recording->samples) {
        sum_calls(self, scale);
        return NULL;
    }
    vector_each (edge, &graph->edges)
        self->edges[edge - graph->edges.items] = sampled_figures(edge->count, edge->time, scale);
    for (size_t i = 1; i < graph->vertices.count; i++)
        self->vertices[i] =
            sampled_figures(graph->vertices.items[i].weights.count, graph->vertices.items[i].weights.total, scale);
    return NULL;
}

void dot_graph_fini(struct dot_graph *graph)
{
    call_tree_fini(&graph->tree);
    call_graph_fini(&graph->graph);
    free(graph->edges);
}
