#include "views/sample_columns.h"

#include "base/text.h"
#include "views/words.h"

#include <inttypes.h>

static const uint64_t sign_bit = 1UL << 63;

static const struct key_name {
    const char *name;
    enum sample_key key;
    const char *heading;
} key_names[] = {
    [KEY_COMM] = {"comm", KEY_COMM, "Command"},
    [KEY_PID] = {"pid", KEY_PID, "Pid"},
    [KEY_TID] = {"tid", KEY_TID, "Tid"},
    [KEY_DSO] = {"dso", KEY_DSO, "Shared Object"},
    [KEY_SYMBOL] = {"symbol", KEY_SYMBOL, "Symbol"},
    [KEY_ADDRESS] = {"vaddr_in_file", KEY_ADDRESS, "VaddrInFile"},
    [KEY_SRCLINE] = {"srcline", KEY_SRCLINE, "Source:Line"},
    [KEY_DSO_TO] = {"dso_to", KEY_DSO_TO, "Target Shared Object"},
    [KEY_SYMBOL_TO] = {"symbol_to", KEY_SYMBOL_TO, "Target Symbol"},
    [KEY_DSO_FROM] = {"dso_from", KEY_DSO_FROM, "Source Shared Object"},
    [KEY_SYMBOL_FROM] = {"symbol_from", KEY_SYMBOL_FROM, "Source Symbol"},
    {"sym", KEY_SYMBOL},
};

struct error *sample_keys_parse(const char *text, struct sample_keys *out)
{
    *out = (struct sample_keys){0};
    SCOPED(words) struct words words = words_split(text, ",");
    vector_each (word, &words.list) {
        size_t row = 0;
        TRY(text_choose("--sort", *word, key_names, &row));
        if (!(out->mask & 1U << key_names[row].key))
            out->list[out->count++] = key_names[row].key;
        out->mask |= 1U << key_names[row].key;
    }
    return out->count ? NULL : error_new("--sort: the list is empty");
}

static void add_column(struct sample_columns *columns, const char *heading, struct sample_column column)
{
    table_add(&columns->printed, (struct table_column){heading, -(int)strlen(heading)});
    vector_push(&columns->list, column);
}

// `name` is NULL for the row's own event.
static void add_weights(struct sample_columns *columns, const char *name, uint32_t counted_event)
{
    static const char *const headings[] = {"AccEventCount", "SelfEventCount", "EventCount"};
    bool has_children = columns->table->options.shows_children;
    for (size_t i = has_children ? 0 : 2; i < (has_children ? 2 : 3); i++) {
        SCOPED(memory) char *heading = memory_format("%s%s%s", headings[i], name ? "_" : "", name ? name : "");
        add_column(columns, string_pool_take(&columns->pool, text_printable(heading)),
                   (struct sample_column){COLUMN_WEIGHT, .has_children = !i, .counted_event = counted_event});
    }
}

static void add_event_counts(struct sample_columns *columns)
{
    const struct samples *samples = columns->table->samples;
    add_weights(columns, NULL, 0);
    vector_each (event, &samples->events)
        if (event->role == EVENT_COUNTED)
            add_weights(columns, event->name, (uint32_t)(event - samples->events.items) + 1);
}

static void add_values(struct sample_columns *columns)
{
    const struct sample_table *table = columns->table;
    const struct sample_keys *keys = columns->keys;
    vector_reserve(&columns->values, table->rows.count * keys->count);
    vector_each (row, &table->rows)
        for (const enum sample_key *key = keys->list; key < keys->list + keys->count; key++) {
            uint64_t value = sample_table_value(table, row, *key);
            vector_push(&columns->values, !sample_key_is_number(*key) ? (uintptr_t)table->texts.strings.items[value]
                                          : *key == KEY_ADDRESS       ? value
                                                                      : value ^ sign_bit);
        }
}

static bool is_of_trace(const struct sample_table *table)
{
    return table->samples->events.count && table->samples->events.items->is_trace;
}

static void add_text_columns(struct sample_columns *columns, const struct sample_report_options *options)
{
    const struct sample_keys *keys = columns->keys;
    bool has_children = columns->table->options.shows_children;
    struct sample_column amount = {options->raw_period ? COLUMN_WEIGHT : COLUMN_SHARE};
    if (has_children)
        add_column(columns, "Children", (struct sample_column){amount.kind, .has_children = true});
    add_column(columns, has_children ? "Self" : "Overhead", amount);
    if (options->counts_samples)
        add_column(columns, is_of_trace(columns->table) ? "Calls" : "Sample", (struct sample_column){COLUMN_SAMPLES});
    if (options->event_count)
        add_event_counts(columns);
    for (size_t i = 0; i < keys->count; i++)
        add_column(columns, key_names[keys->list[i]].heading, (struct sample_column){COLUMN_KEY, i});
    if (options->csv && !options->event_count) {
        add_weights(columns, NULL, 0);
        add_column(columns, "EventName", (struct sample_column){COLUMN_EVENT});
    }
}

static void add_json_columns(struct sample_columns *columns)
{
    const struct sample_keys *keys = columns->keys;
    for (size_t i = 0; i < keys->count; i++)
        add_column(columns, keys->list[i] == KEY_SYMBOL ? "function" : key_names[keys->list[i]].name,
                   (struct sample_column){COLUMN_KEY, i});
    if (columns->table->options.shows_children)
        add_column(columns, "total", (struct sample_column){COLUMN_WEIGHT, .has_children = true});
    add_column(columns, "self", (struct sample_column){COLUMN_WEIGHT});
    add_column(columns, is_of_trace(columns->table) ? "call" : "samples", (struct sample_column){COLUMN_SAMPLES});
    add_column(columns, "unit", (struct sample_column){COLUMN_UNIT});
    add_column(columns, "event", (struct sample_column){COLUMN_EVENT});
}

void sample_columns_init(struct sample_columns *columns, const struct sample_table *table,
                         const struct sample_keys *keys, const struct sample_report_options *options,
                         struct output *out)
{
    enum table_format format = options->is_json ? TABLE_JSON : options->csv ? TABLE_CSV : TABLE_TEXT;
    *columns = (struct sample_columns){
        .table = table, .keys = keys, .printed = {out, format, .gap = "  ", .separator = options->csv_separator}};
    add_values(columns);
    if (format == TABLE_JSON)
        add_json_columns(columns);
    else
        add_text_columns(columns, options);
}

void sample_columns_fini(struct sample_columns *columns)
{
    vector_fini(&columns->values);
    vector_fini(&columns->list);
    table_fini(&columns->printed);
    string_pool_fini(&columns->pool);
}

static void print_key(struct sample_columns *columns, uint32_t row, size_t place)
{
    enum sample_key key = columns->keys->list[place];
    uint64_t value = sample_columns_values(columns, row)[place];
    struct table *printed = &columns->printed;
    if (!sample_key_is_number(key))
        table_text(printed, (const char *)value);
    else if (key == KEY_ADDRESS)
        table_format_figure(printed, printed->format == TABLE_JSON ? "\"0x%" PRIx64 "\"" : "0x%" PRIx64, value);
    else if (value & sign_bit)
        table_number(printed, value ^ sign_bit);
    else
        table_format_figure(printed, "%" PRId64, value ^ sign_bit);
}

static void print_cell(struct sample_columns *columns, const struct sample_column *column, uint32_t id)
{
    const struct sample_table *table = columns->table;
    const struct sample_row *row = &table->rows.items[id];
    uint64_t weight = column->has_children ? row->children : row->self;
    if (column->counted_event) {
        const struct sample_row *twin = sample_table_twin(table, row, column->counted_event - 1);
        weight = !twin ? 0 : column->has_children ? twin->children : twin->self;
    }
    switch (column->kind) {
    case COLUMN_KEY:
        print_key(columns, id, column->key);
        break;
    case COLUMN_SHARE:
        table_figure(&columns->printed, percent_text(weight, table->totals.items[row->event].weight).text);
        break;
    case COLUMN_WEIGHT:
    case COLUMN_SAMPLES:
        table_number(&columns->printed, column->kind == COLUMN_SAMPLES ? row->count : weight);
        break;
    case COLUMN_UNIT:
        table_text(&columns->printed, unit_name(table->samples->events.items[row->event].unit));
        break;
    case COLUMN_EVENT:
        table_foreign_text(&columns->printed, table->samples->events.items[row->event].name);
        break;
    }
}

void sample_columns_print(struct sample_columns *columns, uint32_t row)
{
    vector_each (column, &columns->list)
        print_cell(columns, column, row);
}

void sample_columns_fit(struct sample_columns *columns, uint32_t row)
{
    if (columns->printed.format != TABLE_TEXT)
        return;
    columns->printed.is_measuring = true;
    sample_columns_print(columns, row);
    columns->printed.is_measuring = false;
}
