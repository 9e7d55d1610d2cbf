#include "views/stack.h"

#include "base/json.h"
#include "base/text.h"
#include "model/path_statistics.h"
#include "views/folded_path.h"
#include "views/table.h"
#include "views/words.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

enum { NAME_WIDTH = 60 };

struct layout {
    bool is_flame, is_json, by_count;
    uint64_t top; // zero for all
};

// In both trees, the root's children are groups: threads, or with --aggregate-threads one that stands for them all.
struct stacks {
    const struct stack_options *options;
    struct layout layout;
    struct catalog *catalog;
    struct output *out; // NULL on the first of two walks, which only finds what --stats must measure
    struct table table; // of one stack
    struct call_tree threads, merged;
    const struct call_tree *shown;
    // With --aggregate-threads, by node: the first node of `threads` that went into one of `merged`, and the next.
    node_id *first_members, *next_members;
    bool *is_chosen;  // by function; NULL without --function
    bool *has_chosen; // by shown node: whether its path has such a function
    struct path_statistics statistics;
};

static void stacks_fini(struct stacks *stacks)
{
    table_fini(&stacks->table);
    call_tree_fini(&stacks->threads);
    call_tree_fini(&stacks->merged);
    free(stacks->first_members);
    free(stacks->next_members);
    free(stacks->is_chosen);
    free(stacks->has_chosen);
    path_statistics_fini(&stacks->statistics);
}
SCOPE_FINISHES(stacks)

static struct error *parse_layout(const struct stack_options *options, struct layout *layout)
{
    static const char *const formats[] = {"human", "flame", "json"}, *const aggregations[] = {"time", "count"};
    size_t format = 0, aggregation = 0;
    if (options->format)
        TRY(text_choose("--stack-format", options->format, formats, &format));
    if (options->aggregation)
        TRY(text_choose("--aggregation-type", options->aggregation, aggregations, &aggregation));
    *layout = (struct layout){
        .is_flame = format == 1, .is_json = format == 2, .by_count = aggregation, .top = options->function ? 0 : 10};
    if (options->top)
        TRY(text_to_number("--top", options->top, 0, UINT32_MAX, &layout->top));
    if (options->per_thread && options->aggregates)
        return error_new("--per-thread-stacks and --aggregate-threads exclude each other");
    if (layout->is_json && options->stats)
        return error_new("--stats does not go with json");
    if (options->all_stacks != layout->is_flame)
        return error_new("--all-stacks and --stack-format=flame go together; --top=0 lists all stacks as text");
    if (layout->is_flame && (options->stats || options->top))
        return error_new("--stats and --top do not go with --stack-format=flame");
    return NULL;
}

struct error *stack_check(const struct stack_options *options)
{
    return parse_layout(options, &(struct layout){0});
}

static void merge_threads(struct stacks *stacks)
{
    const struct trie *trie = &stacks->threads.trie;
    SCOPED(memory) node_id *places = NEW_ARRAY(node_id, trie->nodes.count);
    stacks->first_members = NEW_ARRAY(node_id, trie->nodes.count + 1);
    stacks->next_members = NEW_ARRAY(node_id, trie->nodes.count);
    call_tree_init_empty(&stacks->merged);
    for (node_id node = 1; node < trie->nodes.count; node++) {
        node_id parent = trie_node(trie, node)->parent;
        places[node] = call_tree_add(&stacks->merged, places[parent], &stacks->threads, parent ? node : TRIE_ROOT);
        stacks->next_members[node] = stacks->first_members[places[node]];
        stacks->first_members[places[node]] = node;
    }
    stacks->shown = &stacks->merged;
}

static void mark_chosen(struct stacks *stacks)
{
    const struct trie *trie = &stacks->shown->trie;
    stacks->has_chosen = NEW_ARRAY(bool, trie->nodes.count);
    for (node_id id = 1; id < trie->nodes.count; id++) {
        const struct trie_node *node = trie_node(trie, id);
        stacks->has_chosen[id] =
            node->depth > 1 && (!stacks->is_chosen || stacks->is_chosen[node->key] || stacks->has_chosen[node->parent]);
    }
}

static const char *name_of(const struct stacks *stacks, node_id node)
{
    return catalog_name(stacks->catalog, trie_node(&stacks->shown->trie, node)->key);
}

// ---- Folded stacks, for flame graphs ----

static void print_flame(const struct stacks *stacks, node_id group)
{
    const struct call_tree *tree = stacks->shown;
    SCOPED(folded_path) struct folded_path path = {0};
    SCOPED(memory) char *thread = memory_format("thread_%u", trie_node(&tree->trie, group)->key);
    folded_path_set(&path, 0, thread);
    size_t first_depth = stacks->options->aggregates ? 2 : 1;
    for (node_id node = group; (node = trie_next(&tree->trie, group, node, true));) {
        folded_path_set(&path, trie_node(&tree->trie, node)->depth - first_depth, name_of(stacks, node));
        if (!stacks->has_chosen[node])
            continue;
        uint64_t value = stacks->layout.by_count ? call_tree_total(tree, node).count : call_tree_self_time(tree, node);
        output_bytes(stacks->out, path.text.items, path.text.count);
        char *at = stpcpy(output_reserve(stacks->out, AMOUNT_ROOM), " ");
        output_commit(stacks->out, stpcpy(put_number(at, value, 0), "\n"));
    }
}

// ---- The report ----

struct level {
    node_id node; // of the shown tree
    struct call_sum sum;
    uint32_t series;
};

typedef VECTOR(struct level) level_vector;

static struct call_sum leaves_of(const struct call_tree *tree, node_id node)
{
    return tree->figures.items[node].sums[CLASS_LEAF];
}

// Innermost first. Each level sums over the threads in which the whole stack occurs. Returns those threads' time.
static uint64_t find_levels(struct stacks *stacks, node_id leaf, level_vector *levels)
{
    const struct call_tree *threads = &stacks->threads;
    SCOPED(vector) node_vector members = {0};
    if (!stacks->first_members)
        vector_push(&members, leaf);
    for (node_id member = stacks->first_members ? stacks->first_members[leaf] : 0; member;
         member = stacks->next_members[member])
        if (leaves_of(threads, member).count)
            vector_push(&members, member);
    for (node_id node = leaf; trie_node(&stacks->shown->trie, node)->depth > 1;
         node = trie_node(&stacks->shown->trie, node)->parent) {
        struct level *level = vector_push(levels, (struct level){node});
        if (stacks->options->stats)
            level->series = path_statistics_add(&stacks->statistics, &members, node == leaf);
        vector_each (member, &members) {
            const struct call_sum *sums = threads->figures.items[*member].sums;
            level->sum = call_sum_add(level->sum, sums[node == leaf ? CLASS_LEAF : CLASS_INNER]);
            *member = trie_node(&threads->trie, *member)->parent;
        }
    }
    uint64_t time = 0;
    vector_each (member, &members)
        time += stacks->options->stats ? call_tree_callee_time(threads, *member) : 0;
    return time;
}

static void make_table(struct stacks *stacks)
{
    static const struct table_column usual[] = {{"lvl", -5}, {"function", -NAME_WIDTH}, {"count", 12}, {"sum", 16}};
    static const struct table_column statistics[] = {{"share", 7}, {"local", 16}, {"share", 7},     {"median", 12},
                                                     {"99p", 12},  {"mean", 14},  {"deviation", 14}};
    stacks->table = (struct table){stacks->out, .gap = " "};
    table_add_all(&stacks->table, usual, COUNT_OF(usual));
    table_add_all(&stacks->table, statistics, stacks->options->stats ? COUNT_OF(statistics) : 0);
    table_add(&stacks->table, (struct table_column){.gap = ""}); // marks the --function
}

static void print_statistics(struct stacks *stacks, const struct level *level, uint64_t whole_time)
{
    const struct path_series *series = &stacks->statistics.series.items[level->series];
    const struct quantiles *quantiles = stacks->statistics.quantiles;
    struct table *table = &stacks->table;
    double percent = whole_time ? 100.0 / (double)whole_time : 0;
    table_format_figure(table, "%.2f%%", (double)level->sum.time * percent);
    table_number(table, series->self);
    table_format_figure(table, "%.2f%%", (double)series->self * percent);
    table_number(table, quantiles_get(quantiles, level->series, QUANTILE_50));
    table_number(table, quantiles_get(quantiles, level->series, QUANTILE_99));
    table_format_figure(table, "%.1f", series->mean);
    table_format_figure(table, "%.1f", path_series_deviation(series));
}

static void print_name(const char *name, struct table *table)
{
    char clipped[NAME_WIDTH + 1];
    bool is_long = strnlen(name, NAME_WIDTH + 1) > NAME_WIDTH;
    if (is_long)
        snprintf(clipped, sizeof(clipped), "%.*s...", text_clip(name, NAME_WIDTH - strlen("...")), name);
    table_text(table, is_long ? clipped : name);
}

static void print_stack(struct stacks *stacks, node_id leaf, bool by_count)
{
    SCOPED(vector) level_vector levels = {0};
    uint64_t whole_time = find_levels(stacks, leaf, &levels);
    if (!stacks->out)
        return;
    struct table *table = &stacks->table;
    struct call_sum sum = leaves_of(stacks->shown, leaf);
    output_format(stacks->out, "%s: %" PRIu64 "\n", by_count ? "Count" : "Sum", by_count ? sum.count : sum.time);
    table_begin(table, NULL);
    for (size_t i = 0; i < levels.count; i++) {
        const struct level *level = &levels.items[levels.count - 1 - i];
        bool is_chosen = stacks->is_chosen && stacks->is_chosen[trie_node(&stacks->shown->trie, level->node)->key];
        table_format_figure(table, "#%zu", i);
        print_name(name_of(stacks, level->node), table);
        table_number(table, level->sum.count);
        table_number(table, level->sum.time);
        if (stacks->options->stats)
            print_statistics(stacks, level, whole_time);
        table_text(table, is_chosen ? " *" : "");
    }
    output_text(stacks->out, "\n");
}

struct ranking {
    const struct stacks *stacks;
    bool by_count;
};

static int compare_stacks(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    node_id a = *(const node_id *)left, b = *(const node_id *)right;
    struct call_sum of_a = leaves_of(ranking->stacks->shown, a), of_b = leaves_of(ranking->stacks->shown, b);
    int order = ranking->by_count ? COMPARE(of_b.count, of_a.count) : 0;
    order = order ? order : COMPARE(of_b.time, of_a.time);
    order = order ? order : strcmp(name_of(ranking->stacks, a), name_of(ranking->stacks, b));
    return order ? order : COMPARE(a, b);
}

// Sorts no more than a few times as many as are wanted at once, since a log may have millions of stacks.
static void rank(struct ranking ranking, const node_vector *leaves, size_t wanted, node_vector *best)
{
    vector_each (leaf, leaves) {
        bool has_bar = best->count && leaf - leaves->items >= (ptrdiff_t)(2 * wanted);
        if (!has_bar || compare_stacks(leaf, &best->items[wanted - 1], &ranking) < 0)
            vector_push(best, *leaf);
        if (best->count == 2 * wanted || leaf == vector_last(leaves)) {
            vector_sort_with(best, compare_stacks, &ranking);
            best->count = MIN(best->count, wanted);
        }
    }
}

static void print_json(const struct stacks *stacks, struct output *out)
{
    const struct trie *trie = &stacks->shown->trie;
    SCOPED(vector) node_vector leaves = {0};
    SCOPED(vector) node_vector best = {0};
    SCOPED(vector) node_vector path = {0};
    for (node_id node = 1; node < trie->nodes.count; node++)
        if (stacks->has_chosen[node] && leaves_of(stacks->shown, node).count)
            vector_push(&leaves, node);
    rank((struct ranking){stacks, stacks->layout.by_count}, &leaves,
         stacks->layout.top ? stacks->layout.top : MAX(leaves.count, 1), &best);
    for (size_t i = 0; i < best.count && !out->failure; i++) {
        trie_path(trie, best.items[i], &path);
        output_text(out, i ? ",\n{\"path\":[" : "\n{\"path\":[");
        for (size_t level = 1; level < path.count; level++) {
            output_text(out, level > 1 ? "," : "");
            output_json(out, name_of(stacks, path.items[level]));
        }
        struct call_sum sum = leaves_of(stacks->shown, best.items[i]);
        output_format(out, "],\"count\":%" PRIu64 ",\"sum\":%" PRIu64, sum.count, sum.time);
        if (!stacks->options->aggregates)
            output_format(out, ",\"thread\":%u", trie_node(trie, path.items[0])->key);
        output_text(out, "}");
    }
}

#define say(stacks, ...) ((stacks)->out ? output_format((stacks)->out, __VA_ARGS__) : (void)0)

// Of the stacks below `top`.
static void print_report(struct stacks *stacks, node_id top)
{
    SCOPED(vector) node_vector leaves = {0};
    for (node_id node = top; (node = trie_next(&stacks->shown->trie, top, node, true));)
        if (stacks->has_chosen[node] && leaves_of(stacks->shown, node).count)
            vector_push(&leaves, node);
    size_t wanted = stacks->layout.top ? stacks->layout.top : leaves.count;
    say(stacks, "\nUnique Stacks: %zu\n", leaves.count);
    // All the stacks of a function need only be listed once.
    for (int by_count = 0; by_count <= (stacks->layout.top || !stacks->is_chosen); by_count++) {
        SCOPED(vector) node_vector best = {0};
        rank((struct ranking){stacks, by_count}, &leaves, wanted, &best);
        say(stacks, "Top %zu Stacks by leaf %s:\n\n", wanted, by_count ? "count" : "sum");
        vector_each (leaf, &best)
            print_stack(stacks, *leaf, by_count);
        say(stacks, "\n");
    }
}

static int compare_groups(const void *left, const void *right, void *trie)
{
    return COMPARE(trie_node(trie, *(const node_id *)left)->key, trie_node(trie, *(const node_id *)right)->key);
}

static void print_groups(struct stacks *stacks)
{
    const struct trie *trie = &stacks->shown->trie;
    if (!stacks->layout.is_flame && !stacks->options->per_thread) {
        print_report(stacks, TRIE_ROOT);
        return;
    }
    SCOPED(vector) node_vector groups = {0};
    for (node_id group = TRIE_ROOT; (group = trie_next(trie, TRIE_ROOT, group, !group));)
        vector_push(&groups, group);
    vector_sort_with(&groups, compare_groups, (void *)trie);
    vector_each (group, &groups) {
        if (stacks->layout.is_flame) {
            print_flame(stacks, *group);
            continue;
        }
        say(stacks, "Thread %u:\n", trie_node(trie, *group)->key);
        print_report(stacks, *group);
        say(stacks, "\n");
    }
}

struct error *stack_print(struct query *query, const struct stack_options *options, struct output *out)
{
    SCOPED(stacks) struct stacks stacks = {.options = options, .catalog = &query->recording->catalog};
    TRY(parse_layout(options, &stacks.layout));
    if (options->function)
        TRY(query_choose_functions(query, "--function", options->function, &stacks.is_chosen));
    TRY(call_tree_init(&stacks.threads, query, &(struct call_tree_options){.by_tid = true}));
    stacks.shown = &stacks.threads;
    if (options->aggregates)
        merge_threads(&stacks);
    mark_chosen(&stacks);
    if (options->stats) {
        print_groups(&stacks);
        TRY(path_statistics_measure(&stacks.statistics, &stacks.threads, query));
    }
    stacks.out = out;
    make_table(&stacks);
    if (!stacks.layout.is_json) {
        print_groups(&stacks);
        return NULL;
    }
    output_format(out, "{\"unit\":\"%s\",\"rows\":[", unit_name(query->unit));
    print_json(&stacks, out);
    output_text(out, "\n]}\n");
    return NULL;
}
