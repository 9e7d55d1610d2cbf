// A row's tree is the union of what lies below each of its outermost nodes in the table's one trie. It is merged a
// level at a time while it is printed, so nothing is built for what is left out.
#include "views/sample_trees.h"

#include "views/style.h"

#include <inttypes.h>

enum { NO_ROW = UINT32_MAX, SEVERAL_ROWS = UINT32_MAX - 1 };

struct row_tree {
    uint32_t first_top; // of its nodes, in `next_tops`
    uint32_t entered_from;
    uint32_t active;     // how often it is on the path of the walk
    uint32_t last_group; // while children are grouped: where its group is, plus one
};

// Nodes that are printed as one.
struct group {
    uint64_t weight;
    uint32_t row;
    uint32_t first, count; // in `members`
};

// The groups below one that is being printed.
struct level {
    size_t first, next, end; // in `groups`
    size_t first_member, indent;
    uint64_t weight;
};

struct sample_trees {
    const struct sample_table *table;
    struct sample_tree_options options;
    uint64_t *totals;   // by node
    node_id *next_tops; // by node
    struct row_tree *rows;
    VECTOR(struct group) groups;
    VECTOR(struct level) levels;
    node_vector members;
    VECTOR(char) indent;
};

static void note_top(struct sample_trees *trees, node_id node, uint32_t above)
{
    struct row_tree *row = &trees->rows[trie_node(&trees->table->paths, node)->key];
    trees->next_tops[node] = row->first_top;
    row->first_top = node;
    if (above != NO_ROW)
        row->entered_from = row->entered_from == NO_ROW || row->entered_from == above ? above : SEVERAL_ROWS;
}

// A top is a node that has children, and no other node of its row above it.
static void find_tops(struct sample_trees *trees)
{
    const struct trie *trie = &trees->table->paths;
    SCOPED(vector) VECTOR(uint32_t) last_tops = {0}; // by depth: the row of the nearest top
    vector_push(&last_tops, NO_ROW);
    for (node_id node = trie_node(trie, TRIE_ROOT)->first_child; node;) {
        const struct trie_node *own = trie_node(trie, node);
        if (own->first_child) {
            bool is_top = !trees->rows[own->key].active++;
            if (is_top)
                note_top(trees, node, *vector_last(&last_tops));
            vector_push(&last_tops, is_top ? own->key : *vector_last(&last_tops));
            node = own->first_child;
            continue;
        }
        for (; !own->next_sibling && own->parent; last_tops.count--) {
            own = trie_node(trie, own->parent);
            trees->rows[own->key].active--;
        }
        node = own->next_sibling;
    }
}

struct sample_trees *sample_trees_create(const struct sample_table *table, const struct sample_tree_options *options)
{
    size_t count = table->paths.nodes.count;
    struct sample_trees *trees = NEW(struct sample_trees);
    *trees = (struct sample_trees){table, *options, NEW_ARRAY(uint64_t, count), NEW_ARRAY(node_id, count),
                                   NEW_ARRAY(struct row_tree, table->rows.count)};
    for (size_t node = count; --node;) {
        trees->totals[node] += table->path_weights.items[node];
        trees->totals[trie_node(&table->paths, (node_id)node)->parent] += trees->totals[node];
    }
    for (size_t row = 0; row < table->rows.count; row++)
        trees->rows[row].entered_from = NO_ROW;
    find_tops(trees);
    return trees;
}

void sample_trees_destroy(struct sample_trees *trees)
{
    if (!trees)
        return;
    free(trees->totals);
    free(trees->next_tops);
    free(trees->rows);
    vector_fini(&trees->groups);
    vector_fini(&trees->levels);
    vector_fini(&trees->members);
    vector_fini(&trees->indent);
    free(trees);
}

bool sample_trees_is_repeated(const struct sample_trees *trees, uint32_t row)
{
    return trees->rows[row].entered_from < SEVERAL_ROWS;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->row, b->row);
}

#define each_child(child, trees, group)                                                                              \
    for (size_t member_ = (group).first; member_ < (group).first + (group).count; member_++)                         \
        for (node_id child = trie_node(&(trees)->table->paths, (trees)->members.items[member_])->first_child; child; \
             child = trie_node(&(trees)->table->paths, child)->next_sibling)

// Appends a group for each row among the children of the group's members, heaviest first. Returns their weight.
static uint64_t group_children(struct sample_trees *trees, struct group parent)
{
    const struct trie *trie = &trees->table->paths;
    size_t first = trees->groups.count;
    each_child(child, trees, parent)
    {
        struct row_tree *row = &trees->rows[trie_node(trie, child)->key];
        if (!row->last_group) {
            vector_push(&trees->groups, (struct group){.row = trie_node(trie, child)->key});
            row->last_group = (uint32_t)trees->groups.count;
        }
        trees->groups.items[row->last_group - 1].weight += trees->totals[child];
        trees->groups.items[row->last_group - 1].count++;
    }
    uint64_t weight = 0;
    for (size_t i = first; i < trees->groups.count; i++) {
        struct group *group = &trees->groups.items[i];
        vector_reserve(&trees->members, group->count);
        group->first = (uint32_t)(trees->members.count += group->count);
        weight += group->weight;
    }
    each_child(child, trees, parent)
        trees->members.items[--trees->groups.items[trees->rows[trie_node(trie, child)->key].last_group - 1].first] =
        child;
    for (size_t i = first; i < trees->groups.count; i++)
        trees->rows[trees->groups.items[i].row].last_group = 0;
    if (trees->groups.count - first > 1)
        qsort(trees->groups.items + first, trees->groups.count - first, sizeof(struct group), compare_groups);
    return weight;
}

static void print_name(const struct sample_trees *trees, uint32_t id, struct output *out)
{
    const struct sample_table *table = trees->table;
    const struct sample_row *row = &table->rows.items[id];
    output_text(out, table->texts.strings.items[sample_table_value(table, row, KEY_SYMBOL)]);
    if (table->options.keys & 1U << KEY_ADDRESS)
        output_format(out, " [+0x%" PRIx64 "]", sample_table_value(table, row, KEY_ADDRESS));
    output_bytes(out, "\n", 1);
}

static void print_indent(const struct sample_trees *trees, struct output *out)
{
    output_bytes(out, trees->indent.items, trees->indent.count);
}

// Returns its width.
static size_t print_share(uint64_t part, uint64_t whole, struct output *out)
{
    char *start = output_reserve(out, AMOUNT_ROOM), *end = start;
    if (part != whole)
        end = put_percent(stpcpy(start, "--"), part, whole);
    end = stpcpy(end, "-- ");
    output_commit(out, end);
    return (size_t)(end - start);
}

// Prints the group and the run of only children below it, and opens the level of what comes after.
static void print_group(struct sample_trees *trees, struct group group, uint64_t whole, bool is_last,
                        struct output *out)
{
    vector_push(&trees->indent, '|');
    print_indent(trees, out);
    output_bytes(out, "\n", 1);
    *vector_last(&trees->indent) = is_last ? ' ' : '|';
    print_indent(trees, out);
    size_t width = print_share(group.weight, whole, out);
    struct level level = {.first = trees->groups.count, .first_member = trees->members.count, .weight = group.weight};
    uint64_t below = 0;
    for (;; trees->groups.count = level.first) {
        print_name(trees, group.row, out);
        below = group_children(trees, group);
        if (trees->groups.count != level.first + 1 || below != group.weight)
            break;
        group = *vector_last(&trees->groups);
        print_indent(trees, out);
        output_repeat(out, ' ', width);
    }
    vector_append(&trees->indent, "    ", 4);
    level.next = level.first;
    level.end = trees->groups.count;
    level.indent = trees->indent.count;
    if (level.end > level.first && below != group.weight) {
        print_indent(trees, out);
        output_bytes(out, "|", 1);
        print_share(group.weight - below, group.weight, out);
        output_text(out, "[hit in function]\n");
    }
    vector_push(&trees->levels, level);
}

static void print_levels(struct sample_trees *trees, struct output *out)
{
    while (trees->levels.count && !out->failure) {
        struct level *level = vector_last(&trees->levels);
        bool is_done = level->next == level->end || trees->levels.count > trees->options.depth ||
                       100.0 * (double)trees->groups.items[level->next].weight <
                           trees->options.least_percent * (double)level->weight;
        if (is_done) {
            trees->groups.count = level->first;
            trees->members.count = level->first_member;
            trees->levels.count--;
            continue;
        }
        trees->indent.count = level->indent;
        struct group group = trees->groups.items[level->next++];
        print_group(trees, group, level->weight, level->next == level->end, out);
    }
}

void sample_trees_print(struct sample_trees *trees, uint32_t row, struct output *out)
{
    static const char indent[] = "          ";
    if (!trees->rows[row].first_top || !trees->options.depth)
        return;
    if (!trees->options.is_full && sample_trees_is_repeated(trees, row)) {
        output_text(out, "       [skipped in brief callgraph mode]\n");
        return;
    }
    output_text(out, "       |\n       -- ");
    print_name(trees, row, out);
    trees->members.count = trees->groups.count = trees->levels.count = trees->indent.count = 0;
    vector_append(&trees->indent, indent, strlen(indent));
    for (node_id top = trees->rows[row].first_top; top; top = trees->next_tops[top])
        vector_push(&trees->members, top);
    group_children(trees, (struct group){.count = (uint32_t)trees->members.count});
    vector_push(&trees->levels, (struct level){.end = trees->groups.count,
                                               .indent = trees->indent.count,
                                               .weight = trees->table->rows.items[row].children});
    print_levels(trees, out);
}
