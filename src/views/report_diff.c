// Two reports as one, in the layout of uftrace's report --diff.
#include "base/text.h"
#include "model/comparison.h"
#include "views/diff/change.h"
#include "views/report_parts.h"

#include <math.h>

// The columns that --sort-column counts.
enum { CHANGE_COLUMN = SIDE_COUNT };

struct policy {
    bool is_absolute, is_percent, is_full;
    uint64_t column;
    struct layout layout;
    enum unit unit;
};

struct pair {
    const struct line *sides[SIDE_COUNT]; // NULL where it is missing
    const char *name;
};

typedef VECTOR(struct pair) pair_vector;

static struct error *parse_policy(const struct report_diff_options *options, struct policy *policy)
{
    static const char *const words[] = {"no-abs", "abs", "no-percent", "percent", "compact", "full"};
    *policy = (struct policy){.is_absolute = true, .column = CHANGE_COLUMN};
    bool *const choices[] = {&policy->is_absolute, &policy->is_percent, &policy->is_full};
    SCOPED(words) struct words given = words_split(options->policy ? options->policy : "", ",");
    vector_each (word, &given.list) {
        size_t row = 0;
        TRY(text_choose("--diff-policy", *word, words, &row));
        *choices[row / 2] = row % 2;
    }
    return options->sort_column
               ? text_to_number("--sort-column", options->sort_column, 0, CHANGE_COLUMN, &policy->column)
               : NULL;
}

static uint64_t value_of(const struct pair *pair, enum side side, enum field field)
{
    return pair->sides[side] ? pair->sides[side]->values[field] : 0;
}

static bool is_time(enum field field)
{
    return field < TID;
}

static long double rank_of(const struct policy *policy, const struct pair *pair, enum field field)
{
    if (policy->column != CHANGE_COLUMN)
        return value_of(pair, (enum side)policy->column, field);
    long double before = value_of(pair, SIDE_A, field), change = value_of(pair, SIDE_B, field) - before;
    if (policy->is_percent && is_time(field) && change != 0)
        change = before > 0 ? change / before : INFINITY;
    return policy->is_absolute ? fabsl(change) : change;
}

static int compare_pairs(const void *left, const void *right, void *context)
{
    const struct policy *policy = context;
    const struct pair *a = left, *b = right;
    int order = 0;
    for (const enum field *key = policy->layout.keys; !order && key < policy->layout.keys + policy->layout.key_count;
         key++)
        order = *key == NAME ? strcmp(a->name, b->name) : COMPARE(rank_of(policy, b, *key), rank_of(policy, a, *key));
    return order;
}

static void join_lines(const line_vector *lines, enum side side, struct interner *names, pair_vector *pairs)
{
    vector_each (line, lines) {
        uint32_t id = interner_add(names, line->name);
        if (id >= pairs->count)
            vector_push(pairs, (struct pair){.name = line->name});
        pairs->items[id].sides[side] = line;
    }
}

static int width_of(const struct policy *policy, enum field field)
{
    return !policy->is_full ? 11 : is_time(field) && !policy->is_percent ? 35 : 32;
}

static void print_source(const char *role, const struct recording *recording, struct output *out)
{
    output_format(out, "#  %s: ", role);
    output_printable(out, recording->path);
    const char *command = recording_fact(recording, "cmdline");
    if (command) {
        output_text(out, "\t(from ");
        output_printable(out, command);
        output_text(out, ")");
    }
    output_text(out, "\n");
}

static struct table empty_table(struct output *out)
{
    return (struct table){out, .gap = "   ", .margin = "   ", .is_ruled = true};
}

static void print_headings(const struct policy *policy, struct output *out)
{
    char headings[FIELD_COUNT][AMOUNT_ROOM];
    SCOPED(table) struct table table = empty_table(out);
    each_shown (field, &policy->layout) {
        stpcpy(stpcpy(headings[field], report_heading(field)), policy->is_full ? " (diff)" : "");
        table_add(&table, (struct table_column){headings[field], width_of(policy, field)});
    }
    table_add(&table, (struct table_column){"Function", .rule = NAME_RULE});
    table_begin(&table, NULL);
}

// In full, there are three below each heading.
static void add_columns(const struct policy *policy, enum field field, struct table *table)
{
    int width = width_of(policy, field), second = is_time(field) ? 11 : 10;
    if (!policy->is_full) {
        table_add(table, (struct table_column){.width = width});
        return;
    }
    table_add(table, (struct table_column){.width = AMOUNT_WIDTH});
    table_add(table, (struct table_column){.width = second, .gap = " "});
    table_add(table, (struct table_column){.width = width - AMOUNT_WIDTH - second - 2, .gap = " "});
}

static void print_field(const struct policy *policy, const struct pair *pair, enum field field, struct table *table)
{
    enum unit unit = is_time(field) ? policy->unit : UNIT_PLAIN;
    uint64_t a = value_of(pair, SIDE_A, field), b = value_of(pair, SIDE_B, field);
    if (policy->is_full) {
        table_figure(table, a || !is_time(field) ? amount_text(a, unit).text : "-");
        table_figure(table, b || !is_time(field) ? amount_text(b, unit).text : "-");
    }
    if (policy->is_percent && is_time(field))
        table_change(table, pair->sides[SIDE_B] ? change_percent(a, b).text : "gone");
    else if (a == b)
        table_figure(table, unit == UNIT_NANOSECONDS ? "0 us" : "+0");
    else
        table_change(table, change_amount(a, b, unit).text);
}

static void print_pairs(const struct policy *policy, const pair_vector *pairs, struct output *out)
{
    SCOPED(table) struct table table = empty_table(out);
    each_shown (field, &policy->layout)
        add_columns(policy, field, &table);
    table_add(&table, (struct table_column){0});
    vector_each (pair, pairs) {
        each_shown (field, &policy->layout)
            print_field(policy, pair, field, &table);
        table_text(&table, pair->name);
    }
}

static struct error *check_layout(const struct query *a, const struct query *b, struct layout *layout)
{
    if (layout->by_task || layout->format != TABLE_TEXT)
        return error_new("--diff compares functions, as text; 'calltrie diff' has other formats");
    if (!comparison_is_direct(a, b))
        return error_new("%s and %s measure different things; 'calltrie diff' compares their shares",
                         a->recording->path, b->recording->path);
    if (!a->recording->samples && !b->recording->samples)
        return NULL;
    if (layout->needed & ~(BIT(TOTAL) | BIT(SELF) | BIT(CALLS) | BIT(SIZE) | BIT(NAME)))
        return error_new("--diff: samples have a total and a self time, but no durations");
    layout->shown &= ~BIT(CALLS);
    return NULL;
}

struct error *report_print_diff(struct query *a, struct query *b, const struct report_options *options,
                                const struct report_diff_options *diff, struct output *out)
{
    struct policy policy;
    TRY(parse_policy(diff, &policy));
    TRY(report_parse_layout(options, &policy.layout));
    TRY(check_layout(a, b, &policy.layout));
    policy.unit = b->unit;
    SCOPED(vector) line_vector of_a = {0};
    SCOPED(vector) line_vector of_b = {0};
    SCOPED(vector) pair_vector pairs = {0};
    SCOPED(interner) struct interner names = {0};
    TRY(report_list_lines(a, &policy.layout, &of_a));
    TRY(report_list_lines(b, &policy.layout, &of_b));
    join_lines(&of_a, SIDE_A, &names, &pairs);
    join_lines(&of_b, SIDE_B, &names, &pairs);
    vector_sort_with(&pairs, compare_pairs, &policy);
    output_text(out, "#\n# calltrie diff\n");
    print_source("[0] base", a->recording, out);
    print_source("[1] diff", b->recording, out);
    output_text(out, "#\n");
    print_headings(&policy, out);
    print_pairs(&policy, &pairs, out);
    return NULL;
}
