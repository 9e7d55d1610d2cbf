#include "views/sample_columns.h"

#include "base/json.h"
#include "base/text.h"
#include "views/style.h"

#include <inttypes.h>
#include <stdio.h>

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

static void add_column(struct sample_columns *columns, struct sample_column column)
{
    column.width = strlen(column.heading);
    vector_push(&columns->list, column);
}

// `name` is NULL for the row's own event.
static void add_weights(struct sample_columns *columns, const char *name, uint32_t counted_event)
{
    static const char *const headings[] = {"AccEventCount", "SelfEventCount", "EventCount"};
    bool has_children = columns->table->options.shows_children;
    for (size_t i = has_children ? 0 : 2; i < (has_children ? 2 : 3); i++) {
        SCOPED(memory) char *heading = memory_format("%s%s%s", headings[i], name ? "_" : "", name ? name : "");
        add_column(columns,
                   (struct sample_column){COLUMN_WEIGHT, string_pool_take(&columns->pool, text_printable(heading)),
                                          .has_children = !i, .counted_event = counted_event});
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

void sample_columns_init(struct sample_columns *columns, const struct sample_table *table,
                         const struct sample_keys *keys, const struct sample_report_options *options)
{
    const char *separator = options->csv_separator ? options->csv_separator : ",";
    *columns = (struct sample_columns){.table = table, .keys = keys, .separator = options->csv ? separator : NULL};
    add_values(columns);
    struct sample_column amount = {options->raw_period ? COLUMN_WEIGHT : COLUMN_SHARE, "Overhead"};
    if (table->options.shows_children) {
        add_column(columns, (struct sample_column){amount.kind, "Children", .has_children = true});
        amount.heading = "Self";
    }
    add_column(columns, amount);
    bool is_trace = table->samples->events.count && table->samples->events.items->is_trace;
    if (options->counts_samples)
        add_column(columns, (struct sample_column){COLUMN_SAMPLES, is_trace ? "Calls" : "Sample"});
    if (options->event_count)
        add_event_counts(columns);
    for (size_t i = 0; i < keys->count; i++)
        add_column(columns, (struct sample_column){COLUMN_KEY, key_names[keys->list[i]].heading, i});
    if (options->csv && !options->event_count) {
        add_weights(columns, NULL, 0);
        add_column(columns, (struct sample_column){COLUMN_EVENT, "EventName"});
    }
}

void sample_columns_fini(struct sample_columns *columns)
{
    vector_fini(&columns->values);
    vector_fini(&columns->list);
    string_pool_fini(&columns->pool);
}

static const char *key_text(const struct sample_columns *columns, uint32_t row, size_t place, char *room)
{
    enum sample_key key = columns->keys->list[place];
    uint64_t value = sample_columns_values(columns, row)[place];
    if (!sample_key_is_number(key))
        return (const char *)value;
    value ^= key == KEY_ADDRESS ? 0 : sign_bit;
    if (key == KEY_ADDRESS || (int64_t)value < 0)
        snprintf(room, AMOUNT_ROOM, key == KEY_ADDRESS ? "0x%" PRIx64 : "%" PRId64, value);
    else
        *put_number(room, value, 0) = '\0';
    return room;
}

// `room` has AMOUNT_ROOM bytes.
static const char *cell_text(const struct sample_columns *columns, const struct sample_column *column, uint32_t id,
                             char *room)
{
    const struct sample_table *table = columns->table;
    const struct sample_row *row = &table->rows.items[id];
    if (column->kind == COLUMN_KEY)
        return key_text(columns, id, column->key, room);
    if (column->kind == COLUMN_EVENT)
        return table->samples->events.items[row->event].name;
    uint64_t weight = column->has_children ? row->children : row->self;
    if (column->counted_event) {
        const struct sample_row *twin = sample_table_twin(table, row, column->counted_event - 1);
        weight = !twin ? 0 : column->has_children ? twin->children : twin->self;
    }
    if (column->kind == COLUMN_SHARE)
        *put_percent(room, weight, table->totals.items[row->event].weight) = '\0';
    else
        *put_number(room, column->kind == COLUMN_SAMPLES ? row->count : weight, 0) = '\0';
    return room;
}

void sample_columns_fit(struct sample_columns *columns, uint32_t row)
{
    for (size_t i = 0; !columns->separator && i + 1 < columns->list.count; i++) {
        struct sample_column *column = &columns->list.items[i];
        char room[AMOUNT_ROOM];
        size_t width = strlen(cell_text(columns, column, row, room));
        column->width = MAX(column->width, width);
    }
}

static void print_field(const struct sample_columns *columns, const char *text, bool is_number, struct output *out)
{
    SCOPED(memory) char *safe = text_printable(text);
    bool has_odd_separator = strstr(safe, columns->separator) && !strpbrk(safe, ",\";") && !strchr("=+-@", *safe);
    output_text(out, has_odd_separator ? "\"" : "");
    (is_number ? output_text : output_csv_field)(out, safe);
    output_text(out, has_odd_separator ? "\"" : "");
}

static void print_cell(const struct sample_columns *columns, const struct sample_column *column, const char *text,
                       bool is_number, struct output *out)
{
    size_t length = strlen(text);
    if (columns->separator)
        print_field(columns, text, is_number, out);
    else
        output_bytes(out, text, length);
    if (column == vector_last(&columns->list))
        output_bytes(out, "\n", 1);
    else if (columns->separator)
        output_text(out, columns->separator);
    else
        output_repeat(out, ' ', column->width - length + 2);
}

void sample_columns_print_headings(const struct sample_columns *columns, struct output *out)
{
    vector_each (column, &columns->list)
        print_cell(columns, column, column->heading, false, out);
}

void sample_columns_print(const struct sample_columns *columns, uint32_t row, struct output *out)
{
    vector_each (column, &columns->list) {
        char room[AMOUNT_ROOM];
        const char *text = cell_text(columns, column, row, room);
        print_cell(columns, column, text, text == room, out);
    }
}

void sample_columns_print_json(const struct sample_columns *columns, uint32_t id, struct output *out)
{
    const struct sample_table *table = columns->table;
    const struct sample_keys *keys = columns->keys;
    const struct sample_row *row = &table->rows.items[id];
    const struct sample_event *event = &table->samples->events.items[row->event];
    SCOPED(memory) char *event_name = text_printable(event->name);
    output_text(out, "{");
    for (const enum sample_key *key = keys->list; key < keys->list + keys->count; key++) {
        char room[AMOUNT_ROOM];
        SCOPED(memory) char *text = text_printable(key_text(columns, id, (size_t)(key - keys->list), room));
        output_format(out, "\"%s\":", *key == KEY_SYMBOL ? "function" : key_names[*key].name);
        (sample_key_is_number(*key) && *key != KEY_ADDRESS ? output_text : output_json)(out, text);
        output_text(out, ",");
    }
    if (table->options.shows_children)
        output_format(out, "\"total\":%" PRIu64 ",", row->children);
    output_format(out, "\"self\":%" PRIu64 ",\"%s\":%" PRIu64 ",\"unit\":\"%s\",\"event\":", row->self,
                  event->is_trace ? "call" : "samples", row->count, unit_name(event->unit));
    output_json(out, event_name);
    output_text(out, "}");
}
