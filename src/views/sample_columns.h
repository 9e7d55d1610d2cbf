// The columns of a report on samples, and the lines that they make. Only sample_report.c needs this.
#pragma once

#include "model/sample_table.h"
#include "views/sample_report.h"

struct sample_column {
    enum { COLUMN_KEY, COLUMN_SHARE, COLUMN_WEIGHT, COLUMN_SAMPLES, COLUMN_EVENT } kind;
    const char *heading;
    enum sample_key key;
    bool has_children;
    uint32_t counted_event; // for the weight of another event than the row's, plus one
    size_t width;           // it carries over from one event's table to the next
};

struct sample_columns {
    const struct sample_table *table;
    const char *separator; // NULL unless it is CSV
    VECTOR(struct sample_column) list;
    struct string_pool pool;
};

struct sample_keys {
    enum sample_key list[KEY_COUNT];
    size_t count;
    uint32_t mask;
};

MUST_CHECK struct error *sample_keys_parse(const char *text, struct sample_keys *out);

void sample_columns_init(struct sample_columns *columns, const struct sample_table *table,
                         const struct sample_keys *keys, const struct sample_report_options *options);
void sample_columns_fini(struct sample_columns *columns);
SCOPE_FINISHES(sample_columns)

void sample_columns_fit(struct sample_columns *columns, const struct sample_row *row);
// With no row, the headings.
void sample_columns_print(const struct sample_columns *columns, const struct sample_row *row, struct output *out);
// As an object, with plain weights.
void sample_row_print_json(const struct sample_table *table, const struct sample_keys *keys,
                           const struct sample_row *row, struct output *out);
