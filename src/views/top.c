#include "views/top.h"

#include "views/table.h"

struct line {
    uint64_t key;
    struct activity_figures figures;
    const char *name;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    int order = a->key != b->key ? COMPARE(b->key, a->key) : COMPARE(b->figures.total, a->figures.total);
    return order ? order : strcmp(a->name, b->name);
}

static void print_line(const struct line *line, double span, struct table *table)
{
    table_format_figure(table, "%.1f%%", 100 * (double)line->figures.self / span);
    table_format_figure(table, "%.1f%%", 100 * (double)line->figures.total / span);
    table_amount(table, line->figures.self, UNIT_NANOSECONDS);
    table_amount(table, line->figures.total, UNIT_NANOSECONDS);
    table_number(table, line->figures.count);
    table_text(table, line->name);
}

void top_table(const struct activity *activity, const struct top_layout *layout, byte_vector *out)
{
    SCOPED(vector) VECTOR(struct line) lines = {0};
    vector_each (row, &activity->rows) {
        struct activity_figures figures = layout->shows_earlier ? row->earlier : row->recent;
        figures.self = (uint64_t)MAX((int64_t)figures.self, 0);
        figures.total = (uint64_t)MAX((int64_t)figures.total, 0);
        uint64_t keys[] = {
            [TOP_BY_SELF] = figures.self, [TOP_BY_TOTAL] = figures.total, [TOP_BY_COUNT] = figures.count};
        if (figures.total || figures.count)
            vector_push(&lines, (struct line){keys[layout->key], figures, row->name});
    }
    vector_sort(&lines, compare_lines);
    const struct table_column columns[] = {{"Self", 8},
                                           {"Total", 8, .gap = " "},
                                           {"Self time", AMOUNT_WIDTH},
                                           {"Total time", AMOUNT_WIDTH},
                                           {layout->is_sampled ? "Samples" : "Calls", AMOUNT_WIDTH},
                                           {"Function"}};
    SCOPED(table) struct table table = {.gap = "  "};
    table_add_all(&table, columns, COUNT_OF(columns));
    table_begin(&table, NULL);
    for (size_t i = 0; i < MIN(lines.count, layout->row_limit); i++)
        print_line(&lines.items[i], (double)MAX(layout->span, 1), &table);
    vector_append(out, table.text.items, table.text.count);
}
