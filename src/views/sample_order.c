// A stripped program has a row for each address, and most of those weigh the same and have names that start alike. So
// rows are sorted by 64 bits of what orders them at a time, and those that are still equal by the next.
#include "views/sample_order.h"

#include "base/radix.h"

enum step { BY_EVENT, BY_WEIGHT, BY_REPETITION, BY_SELF, BY_FIRST_KEY };

enum { FEW_ROWS = 24, LONGEST_PREFIX = 256 };

struct sorting {
    const struct sample_columns *columns;
    struct ranked_row *scratch;
    size_t step, offset; // the rows are equal up to here; the latter is into a text
};

static bool is_text(const struct sorting *sorting, size_t step)
{
    return step >= BY_FIRST_KEY && !sample_key_is_number(sorting->columns->keys->list[step - BY_FIRST_KEY]);
}

static uint64_t value_at(const struct sorting *sorting, size_t step, const struct ranked_row *ranked)
{
    const struct sample_table *table = sorting->columns->table;
    const struct sample_row *row = &table->rows.items[ranked->row];
    switch (step) {
    case BY_EVENT:
        return ranked->event;
    case BY_WEIGHT:
        return ~(table->options.shows_children ? row->children : row->self);
    case BY_REPETITION:
        return ranked->is_repeated;
    case BY_SELF:
        return ~row->self;
    default:
        return sample_columns_values(sorting->columns, ranked->row)[step - BY_FIRST_KEY];
    }
}

static int compare_rest(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    for (size_t step = sorting->step; step < BY_FIRST_KEY + sorting->columns->keys->count; step++) {
        uint64_t a = value_at(sorting, step, left), b = value_at(sorting, step, right);
        if (a != b)
            return is_text(sorting, step) ? strcmp((const char *)a, (const char *)b) : COMPARE(a, b);
    }
    return 0;
}

// The first character is the highest byte. After the text's end they are zero.
static uint64_t next_characters(const char *text)
{
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof(key); i++, text += *text != '\0')
        key = key << 8 | (uint8_t)*text;
    return key;
}

static void sort_rest(struct sorting sorting, struct ranked_row *rows, size_t count)
{
    if (count < 2 || sorting.step == BY_FIRST_KEY + sorting.columns->keys->count)
        return;
    if (count < FEW_ROWS || sorting.offset > LONGEST_PREFIX) {
        qsort_r(rows, count, sizeof(*rows), compare_rest, &sorting);
        return;
    }
    // Rows that have one and the same text need not look at it.
    bool varies = false;
    for (size_t i = 0; i < count; i++) {
        rows[i].key = value_at(&sorting, sorting.step, &rows[i]);
        varies |= rows[i].key != rows->key;
    }
    bool reads_text = varies && is_text(&sorting, sorting.step);
    for (size_t i = 0; reads_text && i < count; i++)
        rows[i].key = next_characters((const char *)rows[i].key + sorting.offset);
    radix_sort(rows, sorting.scratch, count, sizeof(*rows));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].key == rows[first].key)
            end++;
        struct sorting next = sorting;
        bool goes_on = reads_text && (uint8_t)rows[first].key;
        next.offset = goes_on ? sorting.offset + sizeof(rows->key) : 0;
        next.step += !goes_on;
        sort_rest(next, rows + first, end - first);
    }
}

void sample_rows_sort(const struct sample_columns *columns, struct ranked_row *rows, size_t count)
{
    SCOPED(memory) struct ranked_row *scratch = NEW_ARRAY(struct ranked_row, count);
    sort_rest((struct sorting){columns, scratch}, rows, count);
}
