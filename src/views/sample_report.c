#include "views/sample_report.h"

#include "base/text.h"
#include "views/sample_order.h"
#include "views/sample_trees.h"
#include "views/style.h"

#include <inttypes.h>

struct report {
    const struct sample_report_options *options;
    struct sample_keys keys;
    struct sample_tree_options limits;
    double least_percent;
    uint64_t least_weight;
    struct sample_table_options table_options;
    struct string_pool pool;
    struct sample_choice choice;
    struct sample_filter filter;
    struct sample_table table;
    struct sample_trees *trees; // NULL without -g
    struct sample_columns columns;
    bool is_fitted; // to all rows
};

static void report_fini(struct report *report)
{
    sample_columns_fini(&report->columns);
    sample_trees_destroy(report->trees);
    sample_table_fini(&report->table);
    sample_filter_fini(&report->filter);
    sample_choice_fini(&report->choice);
    vector_fini(&report->table_options.comms);
    vector_fini(&report->table_options.dsos);
    vector_fini(&report->table_options.symbols);
    string_pool_fini(&report->pool);
}
SCOPE_FINISHES(report)

static struct error *parse_limits(struct report *report)
{
    const struct sample_report_options *options = report->options;
    uint64_t depth = UINT64_MAX;
    char *end = NULL;
    if (options->max_stack)
        TRY(text_to_number("--max-stack", options->max_stack, 0, UINT32_MAX, &depth));
    if (options->percent_limit)
        report->least_percent = strtod(options->percent_limit, &end);
    if (end && (end == options->percent_limit || end[*end == '%'] || !(report->least_percent >= 0) ||
                report->least_percent > 100))
        return error_new("--percent-limit: '%s' is not a number from 0 to 100", options->percent_limit);
    if (options->csv_separator && !*options->csv_separator)
        return error_new("--csv-separator: it is empty");
    bool is_by_address = report->keys.mask & 1U << KEY_ADDRESS;
    report->limits = is_by_address
                         ? (struct sample_tree_options){true, UINT64_MAX, 0}
                         : (struct sample_tree_options){options->full_callgraph, depth, report->least_percent};
    return NULL;
}

static void split_lists(struct report *report, const string_vector *lists, const char *separator, string_vector *out)
{
    vector_each (list, lists) {
        SCOPED(words) struct words words = words_split(*list, separator);
        vector_each (word, &words.list)
            vector_push(out, string_pool_add(&report->pool, *word));
    }
}

static struct error *check_branches(const struct report *report, const struct samples *samples)
{
    if (!report->options->branches)
        return report->keys.mask >> KEY_DSO_TO
                   ? error_new("--sort: dso_from, dso_to, symbol_from and symbol_to need -b")
                   : NULL;
    if (report->filter.prunes || report->options->callgraph)
        return error_new("-b counts branches, which have no call paths to filter or to draw");
    bool has_branches = false;
    vector_each (event, &samples->events)
        has_branches |= event->has_branches;
    return has_branches
               ? NULL
               : error_new("-b: %s has no branch stacks; 'calltrie sample -b' records them", samples->recording->path);
}

static struct error *parse_detail(struct report *report)
{
    static const char *const orders[] = {"caller", "callee"};
    const struct sample_report_options *options = report->options;
    struct sample_table_options *table = &report->table_options;
    size_t order = 0;
    if (options->callgraph && *options->callgraph)
        TRY(text_choose("-g", options->callgraph, orders, &order));
    bool has_trees = options->callgraph && (report->keys.mask & 1U << KEY_SYMBOL) && !options->csv && !options->is_json;
    table->paths = !has_trees ? PATHS_NONE : order ? PATHS_FROM_CALLEE : PATHS_FROM_CALLER;
    table->shows_children = (options->children || options->callgraph) && !options->no_children;
    table->detail = options->branches       ? SAMPLE_BRANCHES
                    : has_trees             ? SAMPLE_CHAIN
                    : table->shows_children ? SAMPLE_CALLERS
                                            : SAMPLE_PLACE;
    return NULL;
}

static struct error *prepare(struct report *report, struct samples *samples, struct rules *rules)
{
    const struct sample_report_options *options = report->options;
    struct sample_table_options *table = &report->table_options;
    const char *usual_keys = samples->has_threads ? "comm,pid,tid,dso,symbol" : "symbol";
    TRY(sample_keys_parse(options->sort ? options->sort : usual_keys, &report->keys));
    TRY(parse_limits(report));
    TRY(parse_detail(report));
    TRY(sample_choice_init(&report->choice, &options->choice));
    if (rules) {
        TRY(sample_filter_init(&report->filter, samples, rules));
        table->filter = sample_filter_is_needed(&report->filter) ? &report->filter : NULL;
        report->least_weight = rules->time;
    }
    table->keys = report->keys.mask;
    table->choice = report->choice.tests.count ? &report->choice : NULL;
    table->hides_addresses = options->no_show_ip;
    split_lists(report, &options->comms, ",", &table->comms);
    split_lists(report, &options->dsos, ",", &table->dsos);
    split_lists(report, &options->symbols, ";", &table->symbols);
    return check_branches(report, samples);
}

typedef VECTOR(struct ranked_row) ranked_vector;

static void rank_rows(struct report *report, ranked_vector *out)
{
    const struct sample_table *table = &report->table;
    for (uint32_t id = 0; id < table->rows.count; id++) {
        const struct sample_row *row = &table->rows.items[id];
        uint64_t first = table->options.shows_children ? row->children : row->self;
        if (row->is_hidden || first < report->least_weight || (!table->options.shows_children && !row->count) ||
            100.0 * (double)first < report->least_percent * (double)table->totals.items[row->event].weight)
            continue;
        bool is_repeated = report->trees && sample_trees_is_repeated(report->trees, id);
        vector_push(out, (struct ranked_row){.row = id, .event = row->event & INT32_MAX, .is_repeated = is_repeated});
    }
    // Rows lie in memory in the order of their ids, so they are measured in it where that comes to the same.
    report->is_fitted = table->samples->events.count == 1;
    for (size_t i = 0; report->is_fitted && i < out->count; i++)
        sample_columns_fit(&report->columns, out->items[i].row);
    sample_rows_sort(&report->columns, out->items, out->count);
}

static void print_line(struct output *out, const char *label, const char *text)
{
    if (!text)
        return;
    output_text(out, label);
    output_printable(out, text);
    output_text(out, "\n");
}

static void print_totals(const struct sample_event *event, const struct sample_totals *totals, bool has_chains,
                         struct output *out)
{
    output_text(out, "Event: ");
    output_printable(out, event->name);
    if (event->has_numbers)
        output_format(out, " (type %u, config %" PRIu64 ")", event->type, event->config);
    output_format(out, "\n%s: %" PRIu64 "\n", event->is_trace ? "Calls" : "Samples", totals->count);
    if (has_chains && totals->broken_count)
        output_format(out, "Error Callchains: %" PRIu64 ", %f%%\n", totals->broken_count,
                      100.0 * (double)totals->broken_count / (double)totals->count);
    bool is_time = event->is_off_cpu || (event->is_trace && event->unit == UNIT_NANOSECONDS);
    output_format(out, "%s: %" PRIu64 "\n\n", is_time ? "Time in ns" : "Event count", totals->weight);
}

static void print_rows(struct report *report, const struct ranked_row *ranked, size_t first, size_t end,
                       struct output *out)
{
    enum { AHEAD = 4UL };
    for (size_t i = first; !report->is_fitted && i < end; i++)
        sample_columns_fit(&report->columns, ranked[i].row);
    table_begin(&report->columns.printed, NULL);
    for (size_t i = first; i < end && !out->failure; i++) {
        if (i + 2 * AHEAD < end) {
            __builtin_prefetch(&report->table.rows.items[ranked[i + 2 * AHEAD].row].self);
            __builtin_prefetch(sample_columns_values(&report->columns, ranked[i + 2 * AHEAD].row));
            // The last key is as a rule the symbol.
            __builtin_prefetch(
                (const void *)sample_columns_values(&report->columns, ranked[i + AHEAD].row)[report->keys.count - 1]);
        }
        sample_columns_print(&report->columns, ranked[i].row);
        if (report->trees)
            sample_trees_print(report->trees, ranked[i].row, out);
    }
}

static void print_json(struct report *report, const ranked_vector *ranked)
{
    const struct samples *samples = report->table.samples;
    table_begin(&report->columns.printed, NULL);
    vector_each (item, ranked)
        if (samples->events.items[item->event].role == EVENT_SAMPLED && samples_has_chosen(samples, item->event))
            sample_columns_print(&report->columns, item->row);
    table_end(&report->columns.printed);
}

static void print_tables(struct report *report, const struct samples *samples, struct output *out)
{
    SCOPED(vector) ranked_vector ranked = {0};
    rank_rows(report, &ranked);
    if (report->options->is_json) {
        print_json(report, &ranked);
        return;
    }
    print_line(out, "Cmdline: ", samples->command_line);
    print_line(out, "Arch: ", samples->architecture);
    const char *gap = "";
    for (uint32_t id = 0, first = 0, end = 0; id < samples->events.count; id++, first = end) {
        const struct sample_event *event = &samples->events.items[id];
        end = (uint32_t)vector_count_up_to(&ranked, event, id);
        if (event->role != EVENT_SAMPLED || !samples_has_chosen(samples, id) ||
            (report->options->branches && !event->has_branches))
            continue;
        output_text(out, gap);
        gap = "\n";
        print_totals(event, &report->table.totals.items[id], sample_detail_has_callers(report->table.options.detail),
                     out);
        print_rows(report, ranked.items, first, end, out);
    }
}

struct error *sample_report_print(struct samples *samples, struct rules *rules,
                                  const struct sample_report_options *options, struct output *out, bool *has_rows)
{
    SCOPED(report) struct report report = {.options = options};
    TRY(prepare(&report, samples, rules));
    TRY(sample_table_init(&report.table, samples, &report.table_options));
    if (report.table_options.paths)
        report.trees = sample_trees_create(&report.table, &report.limits);
    sample_columns_init(&report.columns, &report.table, &report.keys, options, out);
    print_tables(&report, samples, out);
    *has_rows = false;
    vector_each (row, &report.table.rows)
        *has_rows |= !row->is_hidden;
    return NULL;
}
