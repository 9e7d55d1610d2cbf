#include "views/export/dot.h"

#include "views/diff/diff.h"

#include <math.h>

struct joined {
    struct dot_style style;
    struct dot_graph sides[SIDE_COUNT];
    uint32_t *twins[SIDE_COUNT]; // by vertex: the other side's, or NO_TWIN
    struct output *out;
};

static void joined_fini(struct joined *self)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        dot_graph_fini(&self->sides[side]);
        free(self->twins[side]);
    }
}
SCOPE_FINISHES(joined)

// The figures of an edge or a vertex; NULL on a side that does not have it.
struct pair {
    const struct dot_figures *sides[SIDE_COUNT];
};

// Not a number if it has none.
static double change_of(struct pair pair, enum statistic statistic)
{
    if (!statistic || !pair.sides[SIDE_A] || !pair.sides[SIDE_B])
        return NAN;
    double a = pair.sides[SIDE_A]->values[statistic], b = pair.sides[SIDE_B]->values[statistic];
    return a == b ? 0 : b / a - 1;
}

static void print_change(struct output *out, const char *before, struct pair pair, enum statistic statistic)
{
    if (!isnan(change_of(pair, statistic)))
        output_format(out, "%s%.2f%%", before, 100 * change_of(pair, statistic));
}

static void print_color(struct output *out, const char *attribute, struct pair pair, enum statistic statistic)
{
    // ColorBrewer's PiYG, by Cynthia Brewer.
    static const uint32_t stops[] = {0x8E0152, 0xC51B7D, 0xDE77AE, 0xF1B6DA, 0xFDE0EF, 0xF7F7F7,
                                     0xE6F5D0, 0xB8E186, 0x7FBC41, 0x4D9221, 0x276419};
    if (!pair.sides[SIDE_A] || !pair.sides[SIDE_B])
        output_format(out, " %s=\"%s\"", attribute, pair.sides[SIDE_A] ? "#FF0000" : "#00FF00");
    else if (!statistic)
        output_format(out, " %s=\"black\"", attribute);
    else
        output_format(out, " %s=\"#%06X\"", attribute,
                      dot_color(stops, COUNT_OF(stops), (change_of(pair, statistic) + 1) / 2));
}

// A's vertices keep their numbers, and those that only B has come after them.
static uint32_t number_of(const struct joined *self, enum side side, uint32_t vertex)
{
    if (side == SIDE_A)
        return vertex;
    return self->twins[side][vertex] != NO_TWIN ? self->twins[side][vertex]
                                                : (uint32_t)self->sides[SIDE_A].graph.vertices.count + vertex;
}

static const char *name_of(const struct dot_graph *graph, uint32_t vertex)
{
    return vertex ? catalog_name(outline_catalog(&graph->outline), graph->graph.vertices.items[vertex].function) : "F0";
}

static void print_edge(const struct joined *self, enum side side, const struct edge *edge, struct pair pair)
{
    enum { WIDEST_PEN = 20, TOOLTIP_LIMIT = 1024 };
    struct output *out = self->out;
    output_format(out, "F%u -> F%u [tooltip=\"", number_of(self, side, edge->caller),
                  number_of(self, side, edge->callee));
    dot_print_text(out, name_of(&self->sides[side], edge->caller), TOOLTIP_LIMIT, false);
    output_text(out, " -> ");
    dot_print_text(out, name_of(&self->sides[side], edge->callee), TOOLTIP_LIMIT, false);
    output_text(out, "\" label=\"");
    print_change(out, "", pair, self->style.edge_label);
    output_text(out, "\"");
    print_color(out, "color", pair, self->style.edge_color);
    print_color(out, "labelfontcolor", pair, self->style.edge_color);
    output_format(out, " penwidth=%.2f]\n", fmin(fmax(1, change_of(pair, self->style.edge_color)), WIDEST_PEN));
}

static void print_edges(const struct joined *self, enum side side)
{
    const struct dot_graph *own = &self->sides[side], *other = &self->sides[!side];
    vector_each (edge, &own->graph.edges) {
        uint64_t twin = map_get(&other->graph.edge_ids,
                                trie_edge(self->twins[side][edge->caller], self->twins[side][edge->callee]));
        struct pair pair;
        pair.sides[side] = &own->edges[edge - own->graph.edges.items];
        pair.sides[!side] = twin ? &other->edges[twin - 1] : NULL;
        if (side == SIDE_A || !twin)
            print_edge(self, side, edge, pair);
    }
}

static void print_vertices(const struct joined *self, enum side side)
{
    const struct dot_graph *own = &self->sides[side];
    bool is_record = self->style.vertex_label;
    for (uint32_t vertex = 1; vertex < own->graph.vertices.count; vertex++) {
        uint32_t twin = self->twins[side][vertex];
        if (side == SIDE_B && twin != NO_TWIN)
            continue;
        struct pair pair;
        pair.sides[side] = &own->vertices[vertex];
        pair.sides[!side] = twin != NO_TWIN ? &self->sides[!side].vertices[twin] : NULL;
        bool has_fields = is_record && twin != NO_TWIN;
        output_format(self->out, "F%u [label=\"%s", number_of(self, side, vertex), has_fields ? "{" : "");
        dot_print_text(self->out, name_of(own, vertex), self->style.name_length, is_record);
        print_change(self->out, "|", pair, self->style.vertex_label);
        output_text(self->out, has_fields ? "}\"" : "\"");
        print_color(self->out, "color", pair, self->style.vertex_color);
        output_text(self->out, "]\n");
    }
}

static uint32_t *match_vertices(const struct dot_graph *own, const struct dot_graph *other)
{
    SCOPED(memory)
    function_id *functions = comparison_match_names(&own->outline, &own->graph, &other->outline, &other->graph);
    uint32_t *twins = NEW_ARRAY(uint32_t, own->graph.vertices.count);
    for (size_t i = 1; i < own->graph.vertices.count; i++) {
        function_id twin = functions[own->graph.vertices.items[i].function];
        twins[i] = twin == NO_TWIN ? NO_TWIN : other->graph.vertex_of[twin];
    }
    return twins;
}

struct error *diff_print_dot(struct query *a, struct query *b, const struct dot_options *options, struct output *out)
{
    if (!comparison_is_direct(a, b))
        return error_new("%s and %s measure different things; the formats other than dot compare their shares",
                         a->recording->path, b->recording->path);
    SCOPED(joined) struct joined self = {.out = out};
    TRY(dot_style_parse(options, STATISTIC_SUM, &self.style));
    TRY(dot_graph_init(&self.sides[SIDE_A], a, &self.style, true));
    TRY(dot_graph_init(&self.sides[SIDE_B], b, &self.style, true));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        self.twins[side] = match_vertices(&self.sides[side], &self.sides[!side]);
    output_text(out, self.style.vertex_label ? "digraph xrayDiff {\nnode [shape=record]\n" : "digraph xrayDiff {\n");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        print_edges(&self, side);
    output_text(out, "F0 [label=\"F0\"]\n");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        print_vertices(&self, side);
    output_text(out, "}\n");
    return NULL;
}
