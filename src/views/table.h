// Prints a table as aligned text, CSV or JSON. Cells come in the order of the columns, and the last one ends the row.
#pragma once

#include "views/style.h"

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_JSON };

// Its strings are printable, and outlive the table.
struct table_column {
    const char *heading; // NULL for none
    int width;           // as for printf(): a negative one aligns to the left
    const char *name;    // in CSV and JSON, if that is not the heading
    const char *gap;     // before it in text, if that is not the table's
    int rule;            // the length of the line below its heading, if that is not its width
};

// Set the first group, and leave the rest zero.
struct table {
    struct output *out; // if NULL, the rows stay in `text`
    enum table_format format;
    const char *gap, *margin; // in text: between columns, and before the first; NULL for none
    const char *separator;    // in CSV, if that is not a comma
    bool is_ruled;            // in text, there is a line below the headings
    bool quotes_all_texts;    // in CSV, as llvm-xray does
    bool is_measuring;        // for now, cells only widen their columns

    VECTOR(struct table_column) columns;
    size_t next_column, row_count;
    byte_vector text;
};

static inline void table_add(struct table *table, struct table_column column)
{
    vector_push(&table->columns, column);
}

void table_add_all(struct table *table, const struct table_column *columns, size_t count);
void table_fini(struct table *table);
SCOPE_FINISHES(table)

// These stand around the rows. Only JSON states the unit, which may be NULL, and only JSON needs the end.
void table_begin(struct table *table, const char *unit);
void table_end(struct table *table);

// The text is printable. It stays text in JSON and in a spreadsheet.
void table_text(struct table *table, const char *text);
// Text from a recording, made safe for a terminal.
void table_foreign_text(struct table *table, const char *text);
// These are never quoted.
void table_figure(struct table *table, const char *text);
void table_colored_figure(struct table *table, const char *text, enum color color);
void table_format_figure(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_number(struct table *table, uint64_t value);
// As put_amount() in text, and elsewhere a number.
void table_amount(struct table *table, uint64_t value, enum unit unit);
