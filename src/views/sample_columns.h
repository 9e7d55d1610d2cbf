// The columns of a report on samples, and the lines that they make. Only the report needs this.
#pragma once

#include "model/sample_table.h"
#include "views/sample_report.h"
#include "views/table.h"

struct sample_column {
    enum { COLUMN_KEY, COLUMN_SHARE, COLUMN_WEIGHT, COLUMN_SAMPLES, COLUMN_UNIT, COLUMN_EVENT } kind;
    size_t key; // its place among the keys
    bool has_children;
    uint32_t counted_event; // for the weight of another event than the row's, plus one
};

struct sample_columns {
    const struct sample_table *table;
    const struct sample_keys *keys;
    VECTOR(uint64_t) values; // of each row's keys: see sample_columns_values()
    VECTOR(struct sample_column) list;
    struct table printed; // its widths carry over from one event's rows to the next
    struct string_pool pool;
};

struct sample_keys {
    enum sample_key list[KEY_COUNT];
    size_t count;
    uint32_t mask;
};

MUST_CHECK struct error *sample_keys_parse(const char *text, struct sample_keys *out);

void sample_columns_init(struct sample_columns *columns, const struct sample_table *table,
                         const struct sample_keys *keys, const struct sample_report_options *options,
                         struct output *out);
void sample_columns_fini(struct sample_columns *columns);
SCOPE_FINISHES(sample_columns)

// For each key of the row, a number that sorts unsigned, or where its text is.
static inline const uint64_t *sample_columns_values(const struct sample_columns *columns, uint32_t row)
{
    return columns->values.items + row * columns->keys->count;
}

// Rows are given by their place in the table.
void sample_columns_fit(struct sample_columns *columns, uint32_t row);
void sample_columns_print(struct sample_columns *columns, uint32_t row);
