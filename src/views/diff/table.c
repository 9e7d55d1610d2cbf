#include "base/json.h"
#include "base/text.h"
#include "views/diff/change.h"
#include "views/diff/diff.h"

#include <inttypes.h>

enum key { BY_TOTAL, BY_SELF, BY_COUNT, BY_NAME };
enum { USUAL_PATH_COUNT = 50 };

struct layout {
    enum key key;
    uint64_t top; // zero for all
    double limit; // a fraction
};

// A function or a path.
struct row {
    struct weights weights[SIDE_COUNT]; // scaled
    bool is_on[SIDE_COUNT];
    const char *name; // of the function, or of the last one
    node_id node;     // of a path: in B's tree if it is there
};

typedef VECTOR(struct row) row_vector;

static struct error *parse_layout(const struct diff_options *options, struct layout *layout)
{
    static const char *const keys[] = {"total", "self", "count", "name"};
    size_t key = options->by_path ? BY_SELF : BY_TOTAL;
    if (options->sort)
        TRY(text_choose("--sort", options->sort, keys, &key));
    *layout = (struct layout){(enum key)key};
    if (options->top)
        TRY(text_to_number("--top", options->top, 0, UINT32_MAX, &layout->top));
    char *end = NULL;
    if (options->fail_above)
        layout->limit = strtod(options->fail_above, &end) / 100;
    if (end && (end == options->fail_above || end[*end == '%'] || !(layout->limit >= 0 && layout->limit < 1e9)))
        return error_new("--fail-above: '%s' is not a percentage, such as 5%%", options->fail_above);
    return NULL;
}

struct error *diff_check(const struct diff_options *options)
{
    return parse_layout(options, &(struct layout){0});
}

// ---- Rows ----

static void set_side(const struct comparison *comparison, struct row *row, enum side side, struct weights weights)
{
    row->weights[side] = comparison_scale(comparison, side, weights);
    row->is_on[side] = true;
}

static struct row whole_row(const struct comparison *comparison)
{
    struct row row = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        set_side(comparison, &row, side, comparison->sides[side].graph.vertices.items[GRAPH_ROOT].weights);
    return row;
}

// All of B's, and those that only A has.
static void list_functions(const struct comparison *comparison, enum side side, row_vector *rows)
{
    const struct compared *own = &comparison->sides[side];
    const struct call_graph *other = &comparison->sides[!side].graph;
    for (size_t i = 1; i < own->graph.vertices.count; i++) {
        const struct vertex *vertex = &own->graph.vertices.items[i];
        function_id twin = own->twins[vertex->function];
        if (side == SIDE_A && twin != NO_TWIN)
            continue;
        struct row *row =
            vector_push(rows, (struct row){.name = catalog_name(outline_catalog(&own->outline), vertex->function)});
        set_side(comparison, row, side, vertex->weights);
        if (twin != NO_TWIN)
            set_side(comparison, row, !side, other->vertices.items[other->vertex_of[twin]].weights);
    }
}

static void list_paths(const struct comparison *comparison, enum side side, row_vector *rows)
{
    const struct outline *own = &comparison->sides[side].outline;
    SCOPED(memory) node_id *twins = comparison_match_nodes(comparison, side);
    outline_each (node, own) {
        if (side == SIDE_A && twins[node])
            continue;
        const char *name = catalog_name(outline_catalog(own), trie_node(&own->tree->trie, node)->key);
        struct row *row = vector_push(rows, (struct row){.name = name, .node = node});
        set_side(comparison, row, side, outline_weights(own, node));
        if (twins[node])
            set_side(comparison, row, !side, outline_weights(&comparison->sides[!side].outline, twins[node]));
    }
}

static uint64_t size_of_change(const struct row *row, enum key key)
{
    const struct weights *a = &row->weights[SIDE_A], *b = &row->weights[SIDE_B];
    return key == BY_TOTAL  ? change_size(a->total, b->total)
           : key == BY_SELF ? change_size(a->self, b->self)
                            : change_size(a->count, b->count);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row *a = left, *b = right;
    enum key key = *(const enum key *)context;
    int order = key == BY_NAME ? 0 : COMPARE(size_of_change(b, key), size_of_change(a, key));
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : COMPARE(a->node, b->node);
}

static bool is_noise(const struct comparison *comparison, const struct row *row)
{
    return (double)size_of_change(row, BY_TOTAL) <
           comparison_noise(comparison, row->weights[SIDE_A], row->weights[SIDE_B]);
}

// ---- Output ----

// They stay in `names` until it is used again.
static const char *names_of(const struct comparison *comparison, const struct row *row, bool is_json,
                            byte_vector *names)
{
    const struct outline *outline = &comparison->sides[row->is_on[SIDE_B] ? SIDE_B : SIDE_A].outline;
    SCOPED(vector) node_vector path = {0};
    trie_path(&outline->tree->trie, row->node, &path);
    names->count = 0;
    for (size_t i = 0; i < MAX(path.count, 1); i++) {
        const char *name = i + 1 < path.count ? catalog_name(outline_catalog(outline),
                                                             trie_node(&outline->tree->trie, path.items[i])->key)
                                              : row->name;
        SCOPED(memory) char *quoted = is_json ? json_quote(name, false) : NULL;
        append_text(names, !i ? "" : is_json ? "," : " > ");
        append_text(names, is_json ? quoted : name);
    }
    vector_push(names, '\0');
    return (const char *)names->items;
}

static const struct query *query_of(const struct comparison *comparison, enum side side)
{
    return comparison->sides[side].outline.query;
}

static bool counts_alike(const struct comparison *comparison)
{
    return !query_of(comparison, SIDE_A)->recording->samples == !query_of(comparison, SIDE_B)->recording->samples;
}

static void print_text_head(const struct comparison *comparison, struct output *out)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct query *query = query_of(comparison, side);
        struct weights whole = comparison->sides[side].graph.vertices.items[GRAPH_ROOT].weights;
        output_format(out, "# %c: ", "AB"[side]);
        output_printable(out, query->recording->path);
        output_format(out, " (%s: %s; %" PRIu64 " %s)\n", query_measure(query),
                      amount_text(whole.total, query->unit).text, whole.count, query_counts(query));
    }
    struct row whole = whole_row(comparison);
    uint64_t a = whole.weights[SIDE_A].total, b = whole.weights[SIDE_B].total;
    if (comparison->is_of_shares)
        output_text(out, "# Shares are compared: A is scaled to the total of B.\n");
    else
        output_format(out, "# B - A: %s, %s\n", change_amount(a, b, query_of(comparison, SIDE_B)->unit).text,
                      change_percent(a, b).text);
    if (comparison->sides[SIDE_A].is_noisy || comparison->sides[SIDE_B].is_noisy)
        output_text(out, "# ~ marks a change of the total that is within sampling noise.\n");
}

static void print_text_row(const struct comparison *comparison, const struct row *row, struct table *table)
{
    enum unit unit = query_of(comparison, SIDE_B)->unit;
    const struct weights *a = &row->weights[SIDE_A], *b = &row->weights[SIDE_B];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        table_figure(table, row->is_on[side] ? amount_text(row->weights[side].total, unit).text : "-");
    table_change(table, change_amount(a->total, b->total, unit).text);
    table_change(table, !row->is_on[SIDE_A]   ? "new"
                        : !row->is_on[SIDE_B] ? "gone"
                                              : change_percent(a->total, b->total).text);
    table_figure(table, is_noise(comparison, row) ? "~" : "");
    table_change(table, change_amount(a->self, b->self, unit).text);
    if (counts_alike(comparison))
        table_change(table, change_amount(a->count, b->count, UNIT_PLAIN).text);
    SCOPED(vector) byte_vector names = {0};
    table_text(table, names_of(comparison, row, false, &names));
}

static void print_text(const struct comparison *comparison, const row_vector *rows, bool by_path, struct output *out)
{
    static const struct table_column columns[] = {{"Total A", 12},  {"Total B", 12},    {"Change", 12},
                                                  {"Relative", 10}, {"", 1, .gap = ""}, {"Self change", 12}};
    SCOPED(table) struct table table = {out, .gap = " "};
    table_add_all(&table, columns, COUNT_OF(columns));
    if (counts_alike(comparison))
        table_add(&table,
                  (struct table_column){query_of(comparison, SIDE_B)->recording->samples ? "Samples" : "Calls", 10});
    table_add(&table, (struct table_column){by_path ? "Path" : "Function", .gap = "  "});
    print_text_head(comparison, out);
    table_begin(&table, NULL);
    for (size_t i = 0; i < rows->count && !out->failure; i++)
        print_text_row(comparison, &rows->items[i], &table);
}

static void print_json_figures(const struct comparison *comparison, const struct row *row, struct output *out)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct weights *weights = &row->weights[side];
        if (row->is_on[side])
            output_format(out, "\"%c\":{\"total\":%" PRIu64 ",\"self\":%" PRIu64 ",\"count\":%" PRIu64 "},", "ab"[side],
                          weights -> total, weights -> self, weights -> count);
        else
            output_format(out, "\"%c\":null,", "ab"[side]);
    }
    uint64_t a = row->weights[SIDE_A].total, b = row->weights[SIDE_B].total;
    output_format(out, "\"change\":%s%" PRIu64 ",\"within_noise\":%s,\"relative\":", b < a ? "-" : "",
                  change_size(a, b), is_noise(comparison, row) ? "true" : "false");
    if (a)
        output_format(out, "%.9g}", (double)b / (double)a - 1);
    else
        output_text(out, "null}");
}

static void print_json(const struct comparison *comparison, const row_vector *rows, struct output *out)
{
    struct row whole = whole_row(comparison);
    output_format(out, "{\"unit\":\"%s\",\"scaled\":%s,\"whole\":{", unit_name(query_of(comparison, SIDE_B)->unit),
                  comparison->is_of_shares ? "true" : "false");
    print_json_figures(comparison, &whole, out);
    output_text(out, ",\"rows\":[");
    SCOPED(vector) byte_vector names = {0};
    for (size_t i = 0; i < rows->count && !out->failure; i++) {
        const struct row *row = &rows->items[i];
        output_format(out, "%s\n{%s", i ? "," : "", row->node ? "\"path\":[" : "\"function\":");
        output_text(out, names_of(comparison, row, true, &names));
        output_text(out, row->node ? "]," : ",");
        print_json_figures(comparison, row, out);
    }
    output_text(out, "\n]}\n");
}

struct error *diff_print_table(const struct comparison *comparison, const struct diff_options *options, bool is_json,
                               struct output *out)
{
    struct layout layout;
    TRY(parse_layout(options, &layout));
    SCOPED(vector) row_vector rows = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        (options->by_path ? list_paths : list_functions)(comparison, side, &rows);
    vector_sort_with(&rows, compare_rows, &layout.key);
    size_t count = rows.count, top = options->by_path && !options->top && !is_json ? USUAL_PATH_COUNT : layout.top;
    rows.count = top ? MIN(count, top) : count;
    if (is_json) {
        print_json(comparison, &rows, out);
        return NULL;
    }
    print_text(comparison, &rows, options->by_path, out);
    if (rows.count < count)
        output_format(out, "# %zu more; --top=0 lists all.\n", count - rows.count);
    return NULL;
}

// ---- The check ----

static double sure_growth(const struct comparison *comparison, const struct row *row)
{
    return (double)row->weights[SIDE_B].total - (double)row->weights[SIDE_A].total -
           comparison_noise(comparison, row->weights[SIDE_A], row->weights[SIDE_B]);
}

// A new function is left out, since it may be an old one by another name. If it costs more, its callers show that.
struct error *diff_judge(const struct comparison *comparison, const struct diff_options *options)
{
    struct layout layout;
    TRY(parse_layout(options, &layout));
    if (!options->fail_above)
        return NULL;
    SCOPED(vector) row_vector rows = {0};
    struct row whole = whole_row(comparison), worst = whole;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (comparison->sides[side].graph.vertices.count == 1)
            return error_new("--fail-above: there is nothing to compare in %s",
                             query_of(comparison, side)->recording->path);
    double allowed = layout.limit * (double)whole.weights[SIDE_A].total;
    if (sure_growth(comparison, &whole) <= allowed)
        list_functions(comparison, SIDE_B, &rows);
    vector_each (row, &rows)
        if (row->is_on[SIDE_A] && sure_growth(comparison, row) > sure_growth(comparison, &worst))
            worst = *row;
    if (sure_growth(comparison, &worst) <= allowed)
        return NULL;
    uint64_t growth = size_of_change(&worst, BY_TOTAL);
    return error_new("%s grew by %s, which is %s of A and above %g%%", worst.name ? worst.name : "the total",
                     amount_text(growth, query_of(comparison, SIDE_B)->unit).text,
                     percent_text(growth, whole.weights[SIDE_A].total).text, layout.limit * 100);
}
