#include "base/text.h"
#include "model/tally.h"
#include "views/report_parts.h"

enum {
    SELF_SPREAD_FIELDS = BIT(SELF_AVG) | BIT(SELF_MIN) | BIT(SELF_MAX),
    SPREAD_FIELDS = BIT(TOTAL_AVG) | BIT(TOTAL_MIN) | BIT(TOTAL_MAX) | SELF_SPREAD_FIELDS,
    QUANTILE_FIELDS = BIT(P50) | BIT(P90) | BIT(P99),
    TASK_FIELDS = BIT(TOTAL) | BIT(SELF) | BIT(TID) | BIT(CALLS),
};

static const struct {
    const char *name, *heading, *weighed_heading;
} fields[FIELD_COUNT] = {
    {"total", "Total time", "Total"},
    {"total-avg", "Total avg"},
    {"total-min", "Total min"},
    {"total-max", "Total max"},
    {"p50", "Total p50"},
    {"p90", "Total p90"},
    {"p99", "Total p99"},
    {"self", "Self time", "Self"},
    {"self-avg", "Self avg"},
    {"self-min", "Self min"},
    {"self-max", "Self max"},
    {"tid", "TID"},
    {"call", "Calls"},
    {"size", "Size"},
};

static struct error *parse_key(const struct report_options *options, const char *word, enum field *out)
{
    static const char *const brief[] = {"avg", "min", "max"};
    for (size_t i = 0; i < COUNT_OF(brief); i++)
        if (strcasecmp(word, brief[i]) == 0) {
            *out = (options->avg_self ? SELF_AVG : TOTAL_AVG) + (unsigned)i;
            return NULL;
        }
    size_t row = options->by_task && strcasecmp(word, "func") == 0 ? CALLS : NAME;
    if (strcasecmp(word, "func") != 0 && strcasecmp(word, "name") != 0) {
        SCOPED(memory) char *name = memory_require(strdup(word));
        for (char *at = name; (at = strchr(at, '_'));)
            *at = '-';
        TRY(text_choose("-s, besides func", name, fields, &row));
    }
    *out = (enum field)row;
    return NULL;
}

struct error *report_parse_layout(const struct report_options *options, struct layout *layout)
{
    static const char *const formats[] = {"normal", "text", "csv", "json"};
    size_t format = 0;
    if (options->format)
        TRY(text_choose("--format", options->format, formats, &format));
    if (options->avg_total && options->avg_self)
        return error_new("--avg-total and --avg-self exclude each other; -f chooses any columns");
    uint32_t possible = options->by_task ? TASK_FIELDS : ~BIT(TID);
    *layout = (struct layout){.format = format ? (enum table_format)(format - 1) : TABLE_TEXT,
                              .by_task = options->by_task,
                              .has_source = options->srcline && !options->by_task};
    layout->shown = options->avg_total  ? BIT(TOTAL_AVG) | BIT(TOTAL_MIN) | BIT(TOTAL_MAX)
                    : options->avg_self ? BIT(SELF_AVG) | BIT(SELF_MIN) | BIT(SELF_MAX)
                                        : TASK_FIELDS;
    TRY(fields_choose("-f", options->fields, fields, &layout->shown));
    layout->needed = layout->shown &= possible;
    SCOPED(words)
    struct words keys = words_split(options->sort                             ? options->sort
                                    : options->avg_total || options->avg_self ? "avg"
                                                                              : "total",
                                    ",");
    for (; layout->key_count < MIN(keys.list.count, FIELD_COUNT); layout->key_count++) {
        TRY(parse_key(options, keys.list.items[layout->key_count], &layout->keys[layout->key_count]));
        layout->needed |= BIT(layout->keys[layout->key_count]);
    }
    layout->keys[layout->key_count++] = NAME;
    return NULL;
}

struct error *report_check(const struct report_options *options)
{
    return report_parse_layout(options, &(struct layout){0});
}

static void set_spread(uint64_t *values, const struct spread *spread)
{
    values[0] = spread->count ? spread->sum / spread->count : 0;
    values[1] = spread->least;
    values[2] = spread->most;
}

static void list_functions(const struct tally *tally, struct catalog *catalog, line_vector *lines)
{
    vector_each (row, &tally->rows) {
        const struct function *function = catalog_function(catalog, row->function);
        struct line line = {{[TOTAL] = row->total, [SELF] = row->self, [CALLS] = row->calls, [SIZE] = function->size},
                            catalog_name(catalog, row->function),
                            function};
        set_spread(&line.values[TOTAL_AVG], &row->totals);
        set_spread(&line.values[SELF_AVG], &row->selves);
        for (size_t i = 0; tally->quantiles && i < QUANTILE_COUNT; i++)
            line.values[P50 + i] =
                quantiles_get(tally->quantiles, (uint32_t)(row - tally->rows.items), (enum quantile)i);
        vector_push(lines, line);
    }
}

static void list_tasks(const struct tally *tally, struct recording *recording, line_vector *lines)
{
    vector_each (task, &recording->tasks) {
        const struct tally_task *own = &tally->tasks[task - recording->tasks.items];
        if (own->calls || own->total)
            vector_push(lines, (struct line){{[TOTAL] = own->total,
                                              [SELF] = own->total - own->idle,
                                              [TID] = (uint32_t)task->tid,
                                              [CALLS] = own->calls},
                                             string_pool_take(&recording->labels, text_printable(task->name)),
                                             NULL});
    }
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct layout *layout = context;
    const struct line *a = left, *b = right;
    int order = 0;
    for (const enum field *key = layout->keys; !order && key < layout->keys + layout->key_count; key++)
        order = *key == NAME ? strcmp(a->name, b->name)
                             : COMPARE(b->values[*key], a->values[*key]) * (*key == TID ? -1 : 1);
    return order ? order : COMPARE(a->values[TID], b->values[TID]);
}

const char *report_heading(enum field field)
{
    return fields[field].heading;
}

static void add_columns(const struct layout *layout, const struct query *query, const line_vector *lines,
                        struct table *table)
{
    int tid_width = 6;
    vector_each (line, lines)
        tid_width = line->values[TID] > 999999 ? 7 : tid_width;
    each_shown (field, layout) {
        const char *heading = field == CALLS && layout->by_task ? "Num funcs" : fields[field].heading;
        if ((query->rules->actions & ACTION_WEIGHT) && fields[field].weighed_heading)
            heading = fields[field].weighed_heading;
        table_add(table, (struct table_column){heading, field == TID ? tid_width : AMOUNT_WIDTH, fields[field].name});
    }
    table_add(table, layout->by_task ? (struct table_column){"Task name", .name = "task", .rule = 16}
                                     : (struct table_column){"Function", .name = "function", .rule = NAME_RULE});
    if (layout->has_source)
        table_add(table, (struct table_column){" [Source]", .name = "source", .gap = ""});
}

static void print_line(const struct layout *layout, enum unit unit, const struct line *line, struct table *table)
{
    each_shown (field, layout) {
        if (field < TID)
            table_amount(table, line->values[field], unit);
        else
            table_number(table, line->values[field]);
    }
    table_text(table, line->name);
    if (!layout->has_source)
        return;
    const struct function *function = line->function;
    SCOPED(memory)
    char *source = memory_format(table->format == TABLE_TEXT ? " [%s:%u]" : "%s:%u", function->file, function->line);
    table_foreign_text(table, *function->file ? source : "");
}

struct error *report_list_lines(struct query *query, const struct layout *layout, line_vector *lines)
{
    if (query->recording->is_summary && (rules_prune(query->rules) || query->rules->switch_span) &&
        (layout->needed & SELF_SPREAD_FIELDS))
        return error_new("%s is a summary, whose self times of single calls cannot be filtered; filter when recording",
                         query->recording->path);
    SCOPED(tally) struct tally tally = {0};
    TRY(tally_init(&tally, query,
                   &(struct tally_options){layout->needed & SPREAD_FIELDS, layout->needed & QUANTILE_FIELDS}));
    if (layout->by_task)
        list_tasks(&tally, query->recording, lines);
    else
        list_functions(&tally, &query->recording->catalog, lines);
    return NULL;
}

struct error *report_print(struct query *query, const struct report_options *options, struct output *out)
{
    struct layout layout;
    TRY(report_parse_layout(options, &layout));
    SCOPED(vector) line_vector lines = {0};
    TRY(report_list_lines(query, &layout, &lines));
    vector_sort_with(&lines, compare_lines, &layout);
    if (!lines.count && layout.format == TABLE_TEXT)
        return NULL;
    SCOPED(table) struct table table = {out, layout.format, .gap = "  ", .margin = "  ", .is_ruled = true};
    add_columns(&layout, query, &lines, &table);
    table_begin(&table, unit_name(query->unit));
    vector_each (line, &lines)
        print_line(&layout, query->unit, line, &table);
    table_end(&table);
    return NULL;
}
