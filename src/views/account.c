#include "base/text.h"
#include "model/latency.h"
#include "views/account_parts.h"

enum column { FUNCID, COUNT, LEAST, MEDIAN, P90, P99, MOST, SUM, NAME, COLUMN_COUNT };

struct layout {
    size_t key;
    enum table_format format;
    bool descends;
    uint64_t top, slowest;
};

struct line {
    __int128_t values[NAME];
    function_id function;
    const char *name;
};

typedef VECTOR(struct line) line_vector;

static struct error *parse_layout(const struct account_options *options, struct layout *layout)
{
    static const char *const formats[] = {"text", "csv", "json"}, *const orders[] = {"asc", "dsc", "desc"};
    static const char *const keys[COLUMN_COUNT] = {"funcid", "count", "min", "med", "90p", "99p", "max", "sum", "func"};
    size_t format = 0, order = 0;
    *layout = (struct layout){0};
    if (options->format)
        TRY(text_choose("--format", options->format, formats, &format));
    if (options->sort)
        TRY(text_choose("--sort", options->sort, keys, &layout->key));
    if (options->order)
        TRY(text_choose("--sortorder", options->order, orders, &order));
    bool is_negative = options->top && *options->top == '-';
    if (options->top)
        TRY(text_to_number("--top", options->top + is_negative, 0, UINT32_MAX, &layout->top));
    if (!layout->top || is_negative)
        layout->top = UINT64_MAX;
    if (options->slowest)
        TRY(text_to_number("--slowest", options->slowest, 1, UINT32_MAX, &layout->slowest));
    if (options->slowest && options->only_recursive)
        return error_new("--slowest does not go with --recursive-calls-only");
    if (options->function && options->histogram)
        return error_new("--histogram chooses the functions, so it does not go with --function");
    layout->format = (enum table_format)format;
    if (layout->format == TABLE_JSON &&
        (options->threads || options->cpus || options->histogram || options->slowest || options->verbose))
        return error_new("--format=json has the table of functions; csv has the others too");
    layout->descends = order;
    return NULL;
}

struct error *account_check(const struct account_options *options)
{
    return parse_layout(options, &(struct layout){0});
}

struct table account_table(const struct account *account, const struct table_column *columns, size_t count)
{
    struct table table = {account->out, account->format, .gap = " ", .quotes_all_texts = true};
    table_add_all(&table, columns, count);
    return table;
}

void account_print_time(const struct account *account, double time, struct table *table)
{
    time = time / (double)MAX(account->frequency, 1);
    bool would_vanish = time > 0 && time <= 0.0000005;
    if (account->format == TABLE_TEXT)
        table_format_figure(table, would_vanish ? "%.3e" : "%.6f", time);
    else
        table_format_figure(table, account->format == TABLE_CSV ? "%e" : "%.15g", time);
}

static void list_functions(const struct account *account, const struct latencies *latencies, line_vector *lines)
{
    struct catalog *catalog = &account->query->recording->catalog;
    for (function_id id = 0; id < catalog->functions.count; id++) {
        const struct series_sums *row = &latencies->rows[id];
        if (!row->count || (account->is_chosen && !account->is_chosen[id]))
            continue;
        struct line line = {{[FUNCID] = catalog_number(catalog, id),
                             [COUNT] = row->count,
                             [LEAST] = row->least,
                             [MOST] = row->most,
                             [SUM] = (__int128_t)row->sum},
                            id,
                            catalog_name(catalog, id)};
        for (enum quantile i = 0; i < QUANTILE_COUNT; i++)
            line.values[MEDIAN + (size_t)i] = quantiles_get(latencies->quantiles, id, i);
        vector_push(lines, line);
    }
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct layout *layout = context;
    const struct line *a = left, *b = right;
    int by_name = strcmp(a->name, b->name);
    int order = layout->key == NAME ? by_name : COMPARE(a->values[layout->key], b->values[layout->key]);
    if (order)
        return layout->descends ? -order : order;
    order = COMPARE(b->values[SUM], a->values[SUM]);
    return order ? order : by_name ? by_name : COMPARE(a->function, b->function);
}

static char *location_of(const struct function *function)
{
    if (!*function->file)
        return memory_format("%s", function->address && !function->is_library_call ? "<invalid>:0:0" : "(unknown)");
    SCOPED(memory) char *file = text_printable(basename(function->file));
    return memory_format("%s:%u:%u", file, function->line, function->column);
}

static void print_line(const struct account *account, const struct line *line, struct table *table)
{
    table_format_figure(table, "%d", (int32_t)line->values[FUNCID]);
    table_number(table, (uint64_t)line->values[COUNT]);
    for (enum column column = LEAST; column <= SUM; column++)
        account_print_time(account, (double)line->values[column], table);
    SCOPED(memory) char *location = location_of(catalog_function(&account->query->recording->catalog, line->function));
    table_text(table, location);
    table_text(table, line->name);
}

static void print_lines(const struct account *account, const line_vector *lines, uint64_t top)
{
    bool is_json = account->format == TABLE_JSON;
    const struct table_column columns[] = {{"funcid", 9},
                                           {"count", 10},
                                           {"min", TIME_WIDTH, .gap = " ["},
                                           {"med", TIME_WIDTH, "median", ", "},
                                           {"90p", TIME_WIDTH, is_json ? "p90" : "90%ile", ", "},
                                           {"99p", TIME_WIDTH, is_json ? "p99" : "99%ile", ", "},
                                           {"max", TIME_WIDTH, .gap = ", "},
                                           {"sum", TIME_WIDTH, .gap = "] "},
                                           {"function    ", 0, "debug", "  "},
                                           {NULL, 0, "function", ": "}};
    SCOPED(table) struct table table = account_table(account, columns, COUNT_OF(columns));
    if (account->format == TABLE_TEXT)
        output_format(account->out, "Functions with latencies: %zu\n", lines->count);
    table_begin(&table, account->frequency ? "seconds" : "plain");
    for (size_t i = 0; i < MIN(lines->count, top); i++)
        print_line(account, &lines->items[i], &table);
    table_end(&table);
}

static struct error *print_functions(const struct account *account, struct layout *layout,
                                     const struct notices *notices)
{
    SCOPED(latencies) struct latencies latencies = {0};
    TRY(latencies_init(&latencies, account->query, account->options->only_recursive));
    catalog_find_sources(&account->query->recording->catalog, notices);
    SCOPED(vector) line_vector lines = {0};
    list_functions(account, &latencies, &lines);
    vector_sort_with(&lines, compare_lines, layout);
    print_lines(account, &lines, layout->top);
    return NULL;
}

// In CSV, the records go to standard error, so that the output stays one table.
static struct error *print_records(const struct account *account)
{
    if (account->format != TABLE_CSV)
        return account_print_records(account, account->out);
    SCOPED(memory) struct output *aside = NEW(struct output);
    aside->descriptor = STDERR_FILENO;
    struct error *error = account_print_records(account, aside);
    output_drain(aside);
    return error;
}

static void begin_table(struct output *out, size_t *count)
{
    output_text(out, (*count)++ ? "\n" : "");
}

static struct error *print_tables(const struct account *account, struct layout *layout, const struct notices *notices)
{
    const struct account_options *options = account->options;
    size_t count = 0;
    if (options->verbose)
        TRY(print_records(account));
    for (int by_cpu = 0; by_cpu < 2; by_cpu++)
        if (by_cpu ? options->cpus : options->threads) {
            begin_table(account->out, &count);
            TRY(account_print_spans(account, by_cpu));
        }
    if (options->histogram) {
        begin_table(account->out, &count);
        TRY(account_print_histograms(account));
    }
    if (options->slowest) {
        begin_table(account->out, &count);
        TRY(account_print_slowest(account, layout->slowest));
    }
    return count ? NULL : print_functions(account, layout, notices);
}

struct error *account_print(struct query *query, const struct account_options *options, const struct notices *notices,
                            struct output *out)
{
    struct layout layout;
    TRY(parse_layout(options, &layout));
    if (options->verbose || options->threads || options->slowest)
        TRY(recording_need_calls(query->recording, options->verbose   ? "-v"
                                                   : options->threads ? "--threads"
                                                                      : "--slowest"));
    if (options->cpus && !query->recording->has_cpus)
        return error_new("--cpus: %s: only an XRay log says which CPU ran a call", query->recording->path);
    SCOPED(memory) bool *is_chosen = NULL;
    if (options->histogram)
        TRY(query_choose_functions(query, "--histogram", options->histogram, &is_chosen));
    if (options->function)
        TRY(query_choose_functions(query, "--function", options->function, &is_chosen));
    struct account account = {query, options, out, layout.format, query_frequency(query), is_chosen};
    TRY(print_tables(&account, &layout, notices));
    if (layout.format == TABLE_JSON)
        return NULL;
    notices->say(query->rules->actions & ACTION_WEIGHT ? "the figures are sums of the --weight argument"
                 : account.frequency                   ? "times are in seconds"
                                                       : "times are in ticks, since the log gives no frequency");
    return NULL;
}
