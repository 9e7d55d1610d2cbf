#include "views/table.h"

#include "base/json.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void table_add_all(struct table *table, const struct table_column *columns, size_t count)
{
    vector_append(&table->columns, columns, count);
}

void table_fini(struct table *table)
{
    vector_fini(&table->columns);
    vector_fini(&table->text);
}

static const char *either(const char *text, const char *usual)
{
    return text ? text : usual;
}

static const char *separator_of(const struct table *table)
{
    return either(table->separator, ",");
}

static bool has_color(const struct table *table)
{
    return table->format == TABLE_TEXT && table->out && table->out->color;
}

static void hand_over(struct table *table, const char *ending)
{
    append_text(&table->text, ending);
    if (!table->out)
        return;
    output_bytes(table->out, table->text.items, table->text.count);
    table->text.count = 0;
}

// ---- Cells ----

static void put_gap(struct table *table, const struct table_column *column)
{
    bool is_first = column == table->columns.items;
    if (table->format == TABLE_TEXT)
        append_text(&table->text, either(column->gap, either(is_first ? table->margin : table->gap, "")));
    else if (table->format == TABLE_CSV)
        append_text(&table->text, is_first ? "" : separator_of(table));
    else
        append_format(&table->text, "%s\"%s\":",
                      !is_first          ? ","
                      : table->row_count ? ",\n{"
                                         : "\n{",
                      either(column->name, column->heading));
}

static void put_aligned(struct table *table, const struct table_column *column, const char *text)
{
    size_t length = strlen(text), width = table->format == TABLE_TEXT ? (size_t)abs(column->width) : 0;
    size_t blanks = width - MIN(length, width);
    if (blanks && column->width > 0)
        append_blanks(&table->text, blanks);
    vector_append(&table->text, text, length);
    if (blanks && column->width < 0 && column != vector_last(&table->columns))
        append_blanks(&table->text, blanks);
}

// XRay's name for a function that has only an address looks like a formula, but does nothing as one.
static bool is_formula(const char *text)
{
    bool is_address = text_starts_with(text, "@(") && strcmp(text + 2 + strspn(text + 2, "0123456789abcdef"), ")") == 0;
    return *text && strchr("=+-@", *text) && !is_address;
}

static void put_csv_text(struct table *table, const char *text, bool is_quoted)
{
    is_quoted |= is_formula(text) || strpbrk(text, ",\";") || strstr(text, separator_of(table));
    append_text(&table->text, is_formula(text) ? "\"'" : is_quoted ? "\"" : "");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        vector_append(&table->text, text, (size_t)(quote - text));
        append_text(&table->text, "\"\"");
    }
    append_text(&table->text, text);
    append_text(&table->text, is_quoted ? "\"" : "");
}

static void widen(struct table_column *column, const char *text)
{
    int width = MAX(abs(column->width), (int)strnlen(text, INT32_MAX));
    column->width = column->width < 0 ? -width : width;
}

// NULL if the cell is only measured.
static const struct table_column *begin_cell(struct table *table, const char *text)
{
    struct table_column *column = &table->columns.items[table->next_column++];
    bool is_last = table->next_column == table->columns.count;
    if (is_last)
        table->next_column = 0;
    if (!table->is_measuring)
        put_gap(table, column);
    else if (!is_last || column->width > 0)
        widen(column, text);
    return table->is_measuring ? NULL : column;
}

static void end_cell(struct table *table)
{
    if (table->next_column)
        return;
    table->row_count++;
    hand_over(table, table->format == TABLE_JSON ? "}" : "\n");
}

void table_text(struct table *table, const char *text)
{
    const struct table_column *column = begin_cell(table, text);
    if (!column)
        return;
    SCOPED(memory) char *quoted = table->format == TABLE_JSON ? json_quote(text, false) : NULL;
    if (table->format == TABLE_CSV)
        put_csv_text(table, text, table->quotes_all_texts);
    else
        put_aligned(table, column, either(quoted, text));
    end_cell(table);
}

void table_foreign_text(struct table *table, const char *text)
{
    SCOPED(memory) char *safe = text_printable(text);
    table_text(table, safe);
}

static void put_figure(struct table *table, const char *text, const char *color)
{
    const struct table_column *column = begin_cell(table, text);
    if (!column)
        return;
    if (color)
        append_text(&table->text, color);
    put_aligned(table, column, text);
    if (color)
        append_text(&table->text, COLOR_RESET);
    end_cell(table);
}

void table_figure(struct table *table, const char *text)
{
    put_figure(table, text, NULL);
}

void table_colored_figure(struct table *table, const char *text, enum color color)
{
    put_figure(table, text, has_color(table) ? color_code(color) : NULL);
}

void table_format_figure(struct table *table, const char *format, ...)
{
    char text[4 * AMOUNT_ROOM];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    table_figure(table, text);
}

void table_number(struct table *table, uint64_t value)
{
    char text[AMOUNT_ROOM];
    *put_number(text, value, 0) = '\0';
    table_figure(table, text);
}

void table_amount(struct table *table, uint64_t value, enum unit unit)
{
    char text[AMOUNT_ROOM];
    *(table->format == TABLE_TEXT ? put_amount(text, value, unit, has_color(table)) : put_number(text, value, 0)) = 0;
    table_figure(table, text);
}

// ---- Around the rows ----

static void print_headings(struct table *table)
{
    vector_each (column, &table->columns) {
        if (table->format == TABLE_CSV) {
            put_gap(table, column);
            put_csv_text(table, either(column->name, column->heading), false);
        } else if (column->heading) {
            put_gap(table, column);
            put_aligned(table, column, column->heading);
        }
    }
    hand_over(table, "\n");
}

static void print_rule(struct table *table)
{
    vector_each (column, &table->columns) {
        put_gap(table, column);
        for (int left = column->rule ? column->rule : abs(column->width); left; left--)
            vector_push(&table->text, '=');
    }
    hand_over(table, "\n");
}

void table_begin(struct table *table, const char *unit)
{
    if (table->format != TABLE_JSON) {
        print_headings(table);
        if (table->is_ruled && table->format == TABLE_TEXT)
            print_rule(table);
        return;
    }
    append_text(&table->text, "{");
    if (unit)
        append_format(&table->text, "\"unit\":\"%s\",", unit);
    hand_over(table, "\"rows\":[");
}

void table_end(struct table *table)
{
    if (table->format == TABLE_JSON)
        hand_over(table, "\n]}\n");
}
