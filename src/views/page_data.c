#include "views/page_data.h"

#include "base/json.h"
#include "base/text.h"
#include "model/histogram.h"
#include "views/words.h"

enum { LEVEL_LIMIT = 512, TEXT_LIMIT = 1024, WARNING_LIMIT = 20 };

struct writer {
    const struct page *page;
    byte_vector *out;
    struct interner names;
    struct map name_ids; // by catalog and function, plus one
    byte_vector name_table;
    size_t view;
    struct call_graph graph; // of that view
};

static void put(byte_vector *out, const char *text)
{
    vector_append(out, text, strlen(text));
}

// Every value is followed by a comma, which the end of its list or object takes back.
static void put_end(byte_vector *out, const char *bracket)
{
    out->count -= *vector_last(out) == ',';
    put(out, bracket);
    put(out, ",");
}

static void put_value(byte_vector *out, const char *before, uint64_t value)
{
    put(out, before);
    char *end = stpcpy(put_number((char *)vector_reserve(out, AMOUNT_ROOM), value, 0), ",");
    out->count = (size_t)((uint8_t *)end - out->items);
}

static void put_text(byte_vector *out, const char *before, const char *text)
{
    int length = text_clip(text, TEXT_LIMIT);
    SCOPED(memory) char *safe = text_printable_sized(text, (size_t)length);
    SCOPED(memory) char *marked = memory_format("%s%s", safe, text[length] ? "..." : "");
    SCOPED(memory) char *quoted = json_quote(marked, true);
    put(out, before);
    put(out, quoted);
    put(out, ",");
}

static const struct outline *outline_of(const struct writer *self)
{
    return &self->page->views.items[self->view].outline;
}

// Only a source file's own name goes into a page that is meant to be passed on.
static void put_name(struct writer *self, function_id id)
{
    struct catalog *catalog = outline_catalog(outline_of(self));
    uint64_t *known = map_put(&self->name_ids, (uint64_t)(outline_of(self)->query == self->page->query) << 32 | id);
    size_t count = self->names.strings.count;
    *known = *known ? *known : interner_add(&self->names, catalog_name(catalog, id)) + 1;
    if (self->names.strings.count > count) {
        const struct function *function = catalog_function(catalog, id);
        SCOPED(memory) char *source = memory_format("%s:%u", basename(function->file), function->line);
        put_text(&self->name_table, "", catalog_name(catalog, id));
        put_text(&self->name_table, "",
                 function->is_library_call && !*function->library ? "library" : catalog_module_name(catalog, id));
        put_text(&self->name_table, "", *function->file ? source : "");
    }
    put_value(self->out, "", *known);
}

static struct weights scaled(const struct writer *self, size_t view, struct weights weights)
{
    return self->page->comparison ? comparison_scale(self->page->comparison, (enum side)view, weights) : weights;
}

static void put_weights(struct writer *self, size_t view, struct weights weights)
{
    weights = scaled(self, view, weights);
    put_value(self->out, "", weights.total);
    put_value(self->out, "", weights.self);
    put_value(self->out, "", weights.count);
}

static void put_flame(struct writer *self, bool goes_up, size_t budget)
{
    const struct comparison *comparison = self->page->comparison;
    SCOPED(explorer) struct explorer explorer = {0};
    SCOPED(excerpt) struct excerpt excerpt = {0};
    (goes_up ? explorer_init_bottom_up : explorer_init_top_down)(&explorer, outline_of(self));
    excerpt_init(&excerpt, &explorer, (struct excerpt_limits){budget, LEVEL_LIMIT, 1});
    SCOPED(memory)
    uint64_t *others =
        comparison ? comparison_match_excerpt(comparison, (enum side)self->view, &explorer, &excerpt) : NULL;
    struct weights merged = scaled(self, self->view, (struct weights){excerpt.left_out, excerpt.heaviest});
    put_value(self->out, goes_up ? "\"up\":{\"leftOut\":" : "\"down\":{\"leftOut\":", merged.total);
    put_value(self->out, "\"heaviest\":", merged.self);
    put(self->out, "\"frames\":[");
    vector_each (item, &excerpt.items) {
        const struct branch *branch = &explorer.branches.items[item->branch];
        if (item->depth)
            put_name(self, branch->function);
        else
            put_value(self->out, "", 0);
        put_value(self->out, "", item->depth);
        put_weights(self, self->view, branch->weights);
        if (others)
            put_value(self->out, "", others[item - excerpt.items.items]);
    }
    put_end(self->out, "]");
    put_end(self->out, "}");
}

static void put_twin(struct writer *self, function_id function)
{
    const struct compared *sides = self->page->comparison->sides;
    const struct call_graph *other = &sides[!self->view].graph;
    function_id twin = sides[self->view].twins[function];
    put_value(self->out, "", twin != NO_TWIN);
    put_weights(self, !self->view,
                twin == NO_TWIN ? (struct weights){0} : other->vertices.items[other->vertex_of[twin]].weights);
}

// The first bucket that has calls, and the counts from there on.
static void put_histogram(struct writer *self, function_id function)
{
    uint64_t counts[BUCKET_COUNT];
    size_t first = BUCKET_COUNT, end = 0;
    histogram_read(&self->page->histograms, self->view, function, counts);
    for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++)
        if (counts[bucket]) {
            first = MIN(first, bucket);
            end = bucket + 1;
        }
    put(self->out, "[");
    if (end)
        put_value(self->out, "", first);
    for (size_t bucket = first; bucket < end; bucket++)
        put_value(self->out, "", counts[bucket]);
    put_end(self->out, "]");
}

static int compare_vertices(const void *left, const void *right)
{
    const struct vertex *a = left, *b = right;
    return a->weights.total != b->weights.total ? COMPARE(b->weights.total, a->weights.total)
                                                : COMPARE(a->function, b->function);
}

static void put_functions(struct writer *self, size_t budget)
{
    SCOPED(vector) VECTOR(struct vertex) sorted = {0};
    vector_append(&sorted, self->graph.vertices.items + 1, self->graph.vertices.count - 1);
    vector_sort(&sorted, compare_vertices);
    put_value(self->out, "\"functionCount\":", sorted.count);
    sorted.count = MIN(sorted.count, budget);
    put(self->out, "\"functions\":[");
    vector_each (vertex, &sorted) {
        put_name(self, vertex->function);
        put_weights(self, self->view, vertex->weights);
        put_histogram(self, vertex->function);
        if (self->page->comparison)
            put_twin(self, vertex->function);
    }
    put_end(self->out, "]");
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time)
                              : COMPARE(trie_edge(a->caller, a->callee), trie_edge(b->caller, b->callee));
}

static void put_edges(struct writer *self, size_t budget)
{
    vector_sort(&self->graph.edges, compare_edges);
    put_value(self->out, "\"edgeCount\":", self->graph.edges.count);
    self->graph.edges.count = MIN(self->graph.edges.count, budget);
    put(self->out, "\"edges\":[");
    vector_each (edge, &self->graph.edges) {
        if (edge->caller == GRAPH_ROOT)
            put_value(self->out, "", 0);
        else
            put_name(self, self->graph.vertices.items[edge->caller].function);
        put_name(self, self->graph.vertices.items[edge->callee].function);
        put_value(self->out, "", scaled(self, self->view, (struct weights){edge->time}).total);
        put_value(self->out, "", edge->count);
    }
    put_end(self->out, "]");
}

static void put_view(struct writer *self, size_t budget)
{
    const struct outline *outline = outline_of(self);
    size_t path_count = 0;
    outline_each (node, outline)
        path_count++;
    call_graph_init(&self->graph, outline, true);
    put_text(self->out, "{\"label\":", self->page->views.items[self->view].label);
    put_text(self->out, "\"counts\":", query_counts(outline->query));
    put_value(self->out, "\"count\":", self->graph.vertices.items[GRAPH_ROOT].weights.count);
    put_value(self->out, "\"pathCount\":", path_count);
    put_flame(self, false, budget);
    put_flame(self, true, budget);
    put_functions(self, budget / 2);
    put_edges(self, budget / 2);
    put_end(self->out, "}");
    call_graph_fini(&self->graph);
}

static void put_remarks(const struct query *query, byte_vector *out)
{
    const string_vector *warnings = &query->recording->warnings;
    for (size_t i = 0; i < MIN(warnings->count, WARNING_LIMIT); i++)
        put_text(out, "", warnings->items[i]);
}

void page_data_write(const struct page *page, size_t budget, byte_vector *out)
{
    struct writer self = {page, out};
    put_text(out, "{\"title\":", recording_title(page->query->recording));
    put_text(out, "\"measure\":", query_measure(page->query));
    put_text(out, "\"unit\":", unit_name(page->query->unit));
    put_value(out, "\"isFiltered\":", query_is_filtered(page->query));
    put_value(out, "\"isComparison\":", page->comparison != NULL);
    put_value(out, "\"isOfShares\":", page->comparison && page->comparison->is_of_shares);
    put_value(out, "\"threadCount\":", page->thread_count);
    put(out, "\"warnings\":[");
    if (page->comparison)
        put_remarks(page->comparison->sides[SIDE_A].outline.query, out);
    put_remarks(page->query, out);
    put_end(out, "]");
    put(out, "\"views\":[");
    for (; self.view < page->views.count; self.view++)
        put_view(&self, page->comparison || !self.view ? budget : MAX(budget / (page->views.count - 1), 2));
    put_end(out, "]");
    put(out, "\"names\":[\"all\",\"\",\"\",");
    vector_append(out, self.name_table.items, self.name_table.count);
    put_end(out, "]");
    put_end(out, "}");
    out->count--;
    interner_fini(&self.names);
    map_fini(&self.name_ids);
    vector_fini(&self.name_table);
}
