#include "base/json.h"
#include "base/text.h"
#include "model/latency.h"
#include "views/account_parts.h"
#include "views/style.h"

#include <inttypes.h>

enum column { FUNCID, COUNT, LEAST, MEDIAN, P90, P99, MOST, SUM, NAME, COLUMN_COUNT };

struct layout {
    size_t key;
    bool is_csv, is_json, descends;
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
    layout->is_csv = format == 1;
    layout->is_json = format == 2;
    if (layout->is_json &&
        (options->threads || options->cpus || options->histogram || options->slowest || options->verbose))
        return error_new("--format=json has the table of functions; csv has the others too");
    layout->descends = order;
    return NULL;
}

struct error *account_check(const struct account_options *options)
{
    return parse_layout(options, &(struct layout){0});
}

void account_print_time(const struct account *account, double time)
{
    time = time / (double)MAX(account->frequency, 1);
    bool would_vanish = time > 0 && time <= 0.0000005;
    if (account->is_csv)
        output_format(account->out, "%e", time);
    else
        output_format(account->out, would_vanish ? "%9.3e" : "%9.6f", time);
}

void account_print_csv_text(const struct account *account, const char *text)
{
    // The name of a function that has only an address looks like a formula, but does nothing as one.
    bool is_address = text_starts_with(text, "@(") && strcmp(text + 2 + strspn(text + 2, "0123456789abcdef"), ")") == 0;
    if (!is_address && *text && (strchr("=+-@", *text) || strpbrk(text, ",\";")))
        output_csv_field(account->out, text);
    else
        output_format(account->out, "\"%s\"", text);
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

static void print_line(const struct account *account, const struct line *line)
{
    static const char *const text_gaps[] = {
        [LEAST] = " [", [MEDIAN] = ", ", [P90] = ", ", [P99] = ", ", [MOST] = ", ", [SUM] = "] "};
    struct output *out = account->out;
    output_format(out, account->is_csv ? "%d,%" PRIu64 : "%9d %10" PRIu64, (int32_t)line->values[FUNCID],
                  (uint64_t)line->values[COUNT]);
    for (enum column column = LEAST; column <= SUM; column++) {
        output_text(out, account->is_csv ? "," : text_gaps[column]);
        account_print_time(account, (double)line->values[column]);
    }
    SCOPED(memory) char *location = location_of(catalog_function(&account->query->recording->catalog, line->function));
    if (!account->is_csv) {
        output_format(out, "  %s: %s\n", location, line->name);
        return;
    }
    output_text(out, ",");
    account_print_csv_text(account, location);
    output_text(out, ",");
    account_print_csv_text(account, line->name);
    output_text(out, "\n");
}

static void print_json(const struct account *account, const line_vector *lines, uint64_t top)
{
    static const char *const keys[] = {[LEAST] = "min", "median", "p90", "p99", "max", "sum"};
    struct output *out = account->out;
    output_format(out, "{\"unit\":\"%s\",\"rows\":[", account->frequency ? "seconds" : "plain");
    for (size_t i = 0; i < MIN(lines->count, top); i++) {
        const struct line *line = &lines->items[i];
        SCOPED(memory)
        char *location = location_of(catalog_function(&account->query->recording->catalog, line->function));
        output_format(out, "%s\n{\"function\":", i ? "," : "");
        output_json(out, line->name);
        output_format(out, ",\"funcid\":%d,\"count\":%" PRIu64, (int32_t)line->values[FUNCID],
                      (uint64_t)line->values[COUNT]);
        for (enum column column = LEAST; column <= SUM; column++)
            output_format(out, ",\"%s\":%.15g", keys[column],
                          (double)line->values[column] / (double)MAX(account->frequency, 1));
        output_text(out, ",\"debug\":");
        output_json(out, location);
        output_text(out, "}");
    }
    output_text(out, "\n]}\n");
}

static struct error *print_functions(const struct account *account, struct layout *layout,
                                     const struct notices *notices)
{
    SCOPED(latencies) struct latencies latencies = {0};
    TRY(latencies_init(&latencies, account->query, account->options->only_recursive));
    catalog_find_sources(&account->query->recording->catalog, notices);
    SCOPED(vector) line_vector lines = {0};
    list_functions(account, &latencies, &lines);
    if (lines.count)
        qsort_r(lines.items, lines.count, sizeof(*lines.items), compare_lines, layout);
    if (layout->is_json) {
        print_json(account, &lines, layout->top);
        return NULL;
    }
    if (account->is_csv)
        output_text(account->out, "funcid,count,min,median,90%ile,99%ile,max,sum,debug,function\n");
    else
        output_format(account->out, "Functions with latencies: %zu\n%9s %10s [%9s, %9s, %9s, %9s, %9s] %9s  %-12s\n",
                      lines.count, "funcid", "count", "min", "med", "90p", "99p", "max", "sum", "function");
    for (size_t i = 0; i < MIN(lines.count, layout->top); i++)
        print_line(account, &lines.items[i]);
    return NULL;
}

// In CSV, the records go to standard error, so that the output stays one table.
static struct error *print_records(const struct account *account)
{
    if (!account->is_csv)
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
    struct account account = {query, options, out, layout.is_csv, query_frequency(query), is_chosen};
    TRY(print_tables(&account, &layout, notices));
    if (layout.is_json)
        return NULL;
    notices->say(query->rules->actions & ACTION_WEIGHT ? "the figures are sums of the --weight argument"
                 : account.frequency                   ? "times are in seconds"
                                                       : "times are in ticks, since the log gives no frequency");
    return NULL;
}
