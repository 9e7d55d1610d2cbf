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

void explorer_init_bottom_up(struct explorer *explorer, const struct outline *outline)
{
    begin(explorer, outline, true);
    explorer->namesakes = NEW_ARRAY(node_id, outline->tree->trie.nodes.count);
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
        if (sum.time || sum.count)
            vector_push(&explorer->members, (struct explorer_member){sum, id});
    }
    explorer->branches.items->member_count = (uint32_t)explorer->members.count;
}

void explorer_fini(struct explorer *explorer)
{
    vector_fini(&explorer->branches);
    vector_fini(&explorer->members);
    vector_fini(&explorer->spare);
    free(MOVE(explorer->groups));
    free(MOVE(explorer->namesakes));
}

static void add_callees(struct explorer *explorer, node_id parent)
{
    const struct trie *trie = &explorer->outline.tree->trie;
    for (node_id id = trie_node(trie, parent)->first_child; id; id = trie_node(trie, id)->next_sibling)
        vector_push(&explorer->branches,
                    (struct branch){outline_weights(&explorer->outline, id), trie_node(trie, id)->key, .node = id,
                                    .has_children = trie_node(trie, id)->first_child});
}

// Adds a path's weight to the branch of the node's function, which may be new. Returns that branch if the path has more
// callers.
static inline struct branch *weigh(struct explorer *explorer, const struct trie_node *node, struct call_sum sum)
{
    branch_id *group = &explorer->groups[node->key];
    if (!*group) {
        *group = (branch_id)explorer->branches.count;
        vector_push(&explorer->branches, (struct branch){.function = node->key});
    }
    struct branch *branch = &explorer->branches.items[*group];
    branch->weights.total += sum.time;
    branch->weights.count += sum.count;
    if (node->parent == explorer->outline.top) {
        branch->weights.self += sum.time;
        return NULL;
    }
    branch->has_children = true;
    return branch;
}

static struct call_sum self_of(const struct outline *outline, node_id node)
{
    struct weights weights = outline_weights(outline, node);
    if (outline_is_sampled(outline))
        weights.count = outline->tree->figures.items[node].sums[CLASS_LEAF].count;
    return (struct call_sum){weights.count, weights.self};
}

// Most functions are never expanded, so each gets only a chain of its nodes, which is a sixth the size of its members.
static void add_functions(struct explorer *explorer)
{
    outline_each (node, &explorer->outline) {
        struct call_sum sum = self_of(&explorer->outline, node);
        struct branch *branch =
            sum.time || sum.count ? weigh(explorer, trie_node(&explorer->outline.tree->trie, node), sum) : NULL;
        if (branch) {
            explorer->namesakes[node] = branch->node;
            branch->node = node;
        }
    }
}

static void list_members(struct explorer *explorer, struct branch *function)
{
    const struct outline *outline = &explorer->outline;
    size_t first = explorer->members.count;
    for (node_id node = function->node; node; node = explorer->namesakes[node])
        vector_push(&explorer->members,
                    (struct explorer_member){self_of(outline, node), trie_node(&outline->tree->trie, node)->parent});
    function->first_member = (uint32_t)first;
    function->member_count = (uint32_t)(explorer->members.count - first);
}

// Adds a branch for each function that the members come to next, and shares out those that go on from it.
static void add_callers(struct explorer *explorer, const struct branch *parent)
{
    explorer->spare.count = 0;
    for (uint32_t i = 0; i < parent->member_count; i++) {
        const struct explorer_member *member = &explorer->members.items[parent->first_member + i];
        const struct trie_node *node = trie_node(&explorer->outline.tree->trie, member->next);
        struct branch *branch = weigh(explorer, node, member->sum);
        if (!branch)
            continue;
        branch->member_count++;
        vector_push(&explorer->spare, (struct explorer_member){member->sum, node->parent, node->key});
    }
    struct branch *branches = explorer->branches.items;
    uint32_t end = parent->first_member;
    for (size_t id = parent->first_child; id < explorer->branches.count; id++)
        branches[id].first_member = end += branches[id].member_count;
    // Backward, so that the members keep their order and each range ends up at its start.
    for (size_t i = explorer->spare.count; i--;) {
        const struct explorer_member *member = &explorer->spare.items[i];
        explorer->members.items[--branches[explorer->groups[member->function]].first_member] = *member;
    }
}

static void expand_upward(struct explorer *explorer, branch_id id, struct branch *branch)
{
    if (id != BRANCH_ROOT && !branch->member_count)
        list_members(explorer, branch);
    if (id == BRANCH_ROOT && explorer->namesakes)
        add_functions(explorer);
    else
        add_callers(explorer, branch);
    for (size_t child = branch->first_child; child < explorer->branches.count; child++)
        explorer->groups[explorer->branches.items[child].function] = 0;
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
            expand_upward(explorer, id, &branch);
        else
            add_callees(explorer, branch.node);
        branch.child_count = (uint32_t)explorer->branches.count - branch.first_child;
        qsort(explorer->branches.items + branch.first_child, branch.child_count, sizeof(branch), compare_branches);
        explorer->branches.items[id] = branch;
    }
    return &explorer->branches.items[id];
}
