#include "model/excerpt.h"

#include "base/heap.h"

// A branch that may be chosen next. Its siblings up to `end` are no heavier, and wait for it.
struct candidate {
    uint64_t weight;
    branch_id branch, end;
    uint32_t depth;
};

typedef VECTOR(struct candidate) candidate_heap;

static bool is_heavier(struct candidate a, struct candidate b)
{
    return a.weight > b.weight;
}

static void offer(candidate_heap *heap, const struct explorer *explorer, branch_id first, branch_id end, uint32_t depth)
{
    if (first == end)
        return;
    struct candidate candidate = {explorer->branches.items[first].weights.total, first, end, depth};
    heap_push(heap, candidate, is_heavier);
}

static void choose(struct explorer *explorer, struct excerpt_limits limits, byte_vector *is_chosen)
{
    SCOPED(vector) candidate_heap heap = {0};
    offer(&heap, explorer, BRANCH_ROOT, BRANCH_ROOT + 1, 0);
    for (size_t count = 0; heap.count && count <= limits.count; count++) {
        struct candidate next = heap.items[0];
        heap_drop_first(&heap, is_heavier);
        if (next.depth && next.weight < limits.least)
            break;
        const struct branch *branch = explorer_expand(explorer, next.branch);
        vector_extend(is_chosen, MAX(explorer->branches.count, next.branch + 1UL));
        is_chosen->items[next.branch] = true;
        offer(&heap, explorer, next.branch + 1, next.end, next.depth);
        if (next.depth < limits.depth)
            offer(&heap, explorer, branch->first_child, branch->first_child + branch->child_count, next.depth + 1);
    }
}

void excerpt_init(struct excerpt *excerpt, struct explorer *explorer, struct excerpt_limits limits)
{
    *excerpt = (struct excerpt){0};
    SCOPED(vector) byte_vector is_chosen = {0};
    SCOPED(vector) VECTOR(struct excerpt_item) stack = {0};
    choose(explorer, limits, &is_chosen);
    vector_push(&stack, (struct excerpt_item){BRANCH_ROOT, 0});
    while (stack.count) {
        struct excerpt_item item = stack.items[--stack.count];
        const struct branch *branch = &explorer->branches.items[item.branch];
        if (item.branch >= is_chosen.count || !is_chosen.items[item.branch]) {
            excerpt->is_partial = true;
            excerpt->heaviest = MAX(excerpt->heaviest, branch->weights.total);
            excerpt->left_out += branch->weights.total;
            continue;
        }
        vector_push(&excerpt->items, item);
        for (uint32_t i = branch->child_count; i--;)
            vector_push(&stack, (struct excerpt_item){branch->first_child + i, item.depth + 1});
    }
}

void excerpt_fini(struct excerpt *excerpt)
{
    vector_fini(&excerpt->items);
}
