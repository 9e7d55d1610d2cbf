#include "views/top.h"

#include "views/style.h"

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

static void add_text(byte_vector *out, char *text)
{
    vector_append(out, text, strlen(text));
    free(text);
}

static void add_line(const struct line *line, double span, byte_vector *out)
{
    char self[AMOUNT_ROOM], total[AMOUNT_ROOM], count[AMOUNT_ROOM];
    *put_amount(self, line->figures.self, UNIT_NANOSECONDS, false) = '\0';
    *put_amount(total, line->figures.total, UNIT_NANOSECONDS, false) = '\0';
    *put_number(count, line->figures.count, AMOUNT_WIDTH) = '\0';
    add_text(out, memory_format("%7.1f%% %7.1f%%  %s  %s  %s  %s\n", 100 * (double)line->figures.self / span,
                                100 * (double)line->figures.total / span, self, total, count, line->name));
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
    add_text(out, memory_format("    Self    Total   Self time  Total time  %10s  Function\n",
                                layout->is_sampled ? "Samples" : "Calls"));
    for (size_t i = 0; i < MIN(lines.count, layout->row_limit); i++)
        add_line(&lines.items[i], (double)MAX(layout->span, 1), out);
}
