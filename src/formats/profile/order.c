#include "formats/profile/order.h"

#include "base/memory.h"

static int compare_names(const void *left, const void *right, void *profile)
{
    return strcmp(profile_name(profile, *(const name_id *)left), profile_name(profile, *(const name_id *)right));
}

static int compare_inlined(const void *left, const void *right, void *ranks)
{
    const struct profile_link *first = left, *second = right;
    if (first->place != second->place)
        return COMPARE(first->place, second->place);
    return COMPARE(((uint32_t *)ranks)[first->name], ((uint32_t *)ranks)[second->name]);
}

static int compare_targets(const void *left, const void *right, void *ranks)
{
    const struct profile_link *first = left, *second = right;
    if (first->place == second->place && first->count != second->count)
        return COMPARE(second->count, first->count);
    return compare_inlined(left, right, ranks);
}

static void append_sorted(const struct profile_order *order, const link_vector *links,
                          int (*compare)(const void *, const void *, void *), link_vector *out)
{
    vector_append(out, links->items, links->count);
    if (links->count > 1)
        qsort_r(out->items + out->count - links->count, links->count, VECTOR_ITEM_SIZE(out), compare, order->ranks);
}

void profile_order_inlined(const struct profile_order *order, const struct profile_node *node, link_vector *out)
{
    if (!order->profile->has_contexts)
        append_sorted(order, &node->children, compare_inlined, out);
}

void profile_order_targets(const struct profile_order *order, const struct profile_body *body, link_vector *out)
{
    append_sorted(order, &body->targets, compare_targets, out);
}

// A context compares frame by frame, by name and then place, and that is the order of this walk.
static void list_by_context(struct profile_order *order, const struct profile_node *parent)
{
    SCOPED(vector) link_vector children = {0};
    append_sorted(order, &parent->children, compare_inlined, &children);
    vector_each (link, &children) {
        if (link->node->body.exists)
            vector_push(&order->by_context, link->node);
        if (order->profile->has_contexts)
            list_by_context(order, link->node);
    }
}

struct weighed {
    uint64_t total;
    size_t position;
};

static int compare_totals(const void *left, const void *right)
{
    const struct weighed *first = left, *second = right;
    return first->total != second->total ? COMPARE(second->total, first->total)
                                         : COMPARE(first->position, second->position);
}

void profile_order_init(struct profile_order *order, const struct profile *profile)
{
    size_t name_count = profile->names.strings.count;
    *order = (struct profile_order){profile, NEW_ARRAY(uint32_t, name_count + 1)};
    SCOPED(memory) name_id *names = NEW_ARRAY(name_id, name_count + 1);
    for (name_id name = 0; name < name_count; name++)
        names[name] = name;
    qsort_r(names, name_count, sizeof(name_id), compare_names, (void *)profile);
    for (uint32_t rank = 0; rank < name_count; rank++)
        order->ranks[names[rank]] = rank;

    list_by_context(order, profile->root);
    SCOPED(vector) VECTOR(struct weighed) totals = {0};
    vector_each (node, &order->by_context)
        vector_push(&totals, (struct weighed){(*node)->body.total, totals.count});
    vector_sort(&totals, compare_totals);
    vector_each (total, &totals)
        vector_push(&order->largest, order->by_context.items[total->position]);
}

void profile_order_fini(struct profile_order *order)
{
    free(order->ranks);
    vector_fini(&order->largest);
    vector_fini(&order->by_context);
}

// Sets `by_rank` to each name that is used, plus one. Returns whether anything at or below `node` is written.
static bool mark_names(const struct profile_order *order, const struct profile_node *node, name_id *by_rank)
{
    bool is_written = node->body.exists;
    vector_each (target, &node->body.targets)
        by_rank[order->ranks[target->name]] = target->name + 1;
    vector_each (link, &node->children)
        if (mark_names(order, link->node, by_rank)) {
            by_rank[order->ranks[link->name]] = link->name + 1;
            is_written = true;
        }
    return is_written;
}

struct name_table profile_order_names(const struct profile_order *order)
{
    size_t name_count = order->profile->names.strings.count;
    struct name_table table = {.indexes = NEW_ARRAY(uint32_t, name_count + 1)};
    SCOPED(memory) name_id *by_rank = NEW_ARRAY(name_id, name_count + 1);
    mark_names(order, order->profile->root, by_rank);
    for (size_t rank = 0; rank < name_count; rank++)
        if (by_rank[rank]) {
            table.indexes[by_rank[rank] - 1] = (uint32_t)table.names.count;
            vector_push(&table.names, by_rank[rank] - 1);
        }
    return table;
}

void name_table_fini(struct name_table *table)
{
    vector_fini(&table->names);
    free(table->indexes);
}
