#include "model/explorer.h"

// A path on its way up. A branch has a range of members, which is split among its children when it is expanded.
struct explorer_member {
    struct call_sum sum;
    node_id next; // the node whose function it is grouped by next
    function_id function;
};

static void begin(struct explorer *explorer, const struct outline *outline, bool goes_up)
{
    *explorer = (struct explorer){.outline = *outline, .goes_up = goes_up};
    vector_push(&explorer->branches, (struct branch){.weights.total = outline_total(outline), .has_children = true});
    if (goes_up)
        explorer->groups = NEW_ARRAY(branch_id, outline_catalog(outline)->functions.count);
}

void explorer_init_top_down(struct explorer *explorer, const struct outline *outline)
{
    begin(explorer, outline, false);
    explorer->branches.items->node = outline->top;
}

static void add_member(struct explorer *explorer, node_id node, struct call_sum sum)
{
    if (sum.time || sum.count)
        vector_push(&explorer->members, (struct explorer_member){sum, node});
    explorer->branches.items->member_count = (uint32_t)explorer->members.count;
}

void explorer_init_bottom_up(struct explorer *explorer, const struct outline *outline)
{
    begin(explorer, outline, true);
    outline_each (node, outline) {
        struct weights weights = outline_weights(outline, node);
        if (outline_is_sampled(outline))
            weights.count = outline->tree->figures.items[node].sums[CLASS_LEAF].count;
        add_member(explorer, node, (struct call_sum){weights.count, weights.self});
    }
}

void explorer_init_callers(struct explorer *explorer, const struct outline *outline, function_id function)
{
    begin(explorer, outline, true);
    const struct trie *trie = &outline->tree->trie;
    SCOPED(memory) bool *is_running = NEW_ARRAY(bool, trie->nodes.count);
    for (node_id id = 1; id < trie->nodes.count; id++) {
        const struct trie_node *node = trie_node(trie, id);
        is_running[id] = is_running[node->parent] || node->key == function;
        if (node->key != function)
            continue;
        // The outermost call of a recursion has all its time, and all its samples.
        struct call_sum sum = call_tree_total(outline->tree, id);
        if (is_running[node->parent])
            sum = (struct call_sum){outline_is_sampled(outline) ? 0 : sum.count, 0};
        add_member(explorer, id, sum);
    }
}

void explorer_fini(struct explorer *explorer)
{
    vector_fini(&explorer->branches);
    vector_fini(&explorer->members);
    vector_fini(&explorer->spare);
    free(MOVE(explorer->groups));
}

static void add_callees(struct explorer *explorer, node_id parent)
{
    const struct trie *trie = &explorer->outline.tree->trie;
    for (node_id id = trie_node(trie, parent)->first_child; id; id = trie_node(trie, id)->next_sibling)
        vector_push(&explorer->branches,
                    (struct branch){outline_weights(&explorer->outline, id), trie_node(trie, id)->key, .node = id,
                                    .has_children = trie_node(trie, id)->first_child});
}

// Adds a branch for each function that the members come to next, and copies those that go on from it to `spare`.
static void group_members(struct explorer *explorer, const struct explorer_member *members, size_t count)
{
    explorer->spare.count = 0;
    for (const struct explorer_member *member = members; member < members + count; member++) {
        const struct trie_node *node = trie_node(&explorer->outline.tree->trie, member->next);
        branch_id *group = &explorer->groups[node->key];
        if (!*group) {
            *group = (branch_id)explorer->branches.count;
            vector_push(&explorer->branches, (struct branch){.function = node->key});
        }
        struct branch *branch = &explorer->branches.items[*group];
        branch->weights.total += member->sum.time;
        branch->weights.count += member->sum.count;
        if (node->parent == explorer->outline.top) {
            branch->weights.self += member->sum.time;
            continue;
        }
        branch->member_count++;
        vector_push(&explorer->spare, (struct explorer_member){member->sum, node->parent, node->key});
    }
}

static void add_callers(struct explorer *explorer, struct branch parent)
{
    size_t first = explorer->branches.count;
    if (parent.member_count)
        group_members(explorer, explorer->members.items + parent.first_member, parent.member_count);
    struct branch *branches = explorer->branches.items;
    uint32_t end = parent.first_member;
    for (size_t id = first; id < explorer->branches.count; id++) {
        branches[id].has_children = branches[id].member_count;
        branches[id].first_member = end += branches[id].member_count;
    }
    // Backward, so that the members keep their order and each range ends up at its start.
    for (size_t i = explorer->spare.count; i--;) {
        const struct explorer_member *member = &explorer->spare.items[i];
        explorer->members.items[--branches[explorer->groups[member->function]].first_member] = *member;
    }
    for (size_t id = first; id < explorer->branches.count; id++)
        explorer->groups[branches[id].function] = 0;
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    int order = COMPARE(b->weights.total, a->weights.total);
    return order ? order : COMPARE(a->function, b->function);
}

const struct branch *explorer_expand(struct explorer *explorer, branch_id id)
{
    struct branch branch = explorer->branches.items[id];
    if (branch.has_children && !branch.first_child) {
        branch.first_child = (branch_id)explorer->branches.count;
        if (explorer->goes_up)
            add_callers(explorer, branch);
        else
            add_callees(explorer, branch.node);
        branch.child_count = (uint32_t)explorer->branches.count - branch.first_child;
        qsort(explorer->branches.items + branch.first_child, branch.child_count, sizeof(branch), compare_branches);
        explorer->branches.items[id] = branch;
    }
    return &explorer->branches.items[id];
}
