#include "pgo/preinliner.h"

#include "base/heap.h"
#include "pgo/call_order.h"
#include "pgo/sizes.h"

enum { TOP_CUTOFF = 100000 };

struct candidate {
    struct profile_node *context;
    uint64_t weight, guid;
    uint32_t size;
};

struct preinliner {
    struct profile *profile;
    const struct preinliner_options *options;
    struct sizes sizes;
    uint64_t cold, top;             // weights between these are more or less hot
    profile_node_vector *contexts;  // by name, nearest the top level first
    struct map moved;               // from a node whose counts went to one that had none, to that one
    struct map inlined;             // nodes
    VECTOR(struct candidate) queue; // a heap
};

static void list_contexts(struct preinliner *self)
{
    SCOPED(vector) profile_node_vector queue = {0};
    profile_list_children(self->profile, self->profile->root, &queue);
    for (size_t next = 0; next < queue.count; next++) {
        struct profile_node *node = queue.items[next];
        if (node->body.exists)
            vector_push(&self->contexts[node->name], node);
        profile_list_children(self->profile, node, &queue);
    }
}

// ---- Merging what is not inlined ----

// `node` is outside the tree. Its counts and all below it end up under `parent`.
static void graft(struct preinliner *self, struct profile_node *parent, profile_place site, struct profile_node *node)
{
    struct profile_node *twin = profile_find_child(parent, site, node->name);
    if (!twin) {
        profile_attach(parent, site, node);
        return;
    }
    if (node->body.exists && !twin->body.exists) {
        twin->body = node->body;
        node->body = (struct profile_body){0};
        *map_put(&self->moved, (uintptr_t)node) = (uintptr_t)twin;
    } else if (node->body.exists) {
        body_merge(&twin->body, &node->body);
        twin->body.attributes |= node->body.attributes & ATTRIBUTE_SHOULD_INLINE;
        body_clear(&node->body);
    }
    vector_each (link, &node->children)
        graft(self, twin, link->place, link->node);
    vector_fini(&node->children);
}

static struct profile_node *gather_at_top(struct preinliner *self, name_id name)
{
    struct profile_node *root = self->profile->root;
    vector_each (listed, &self->contexts[name]) {
        struct profile_node *node = *listed;
        for (uint64_t next; (next = map_get(&self->moved, (uintptr_t)node));)
            node = (struct profile_node *)next;
        if (!node->body.exists || node->parent == root || map_get(&self->inlined, (uintptr_t)node))
            continue;
        profile_detach(node);
        graft(self, root, 0, node);
    }
    return profile_find_child(root, 0, name);
}

// ---- The queue ----

static bool is_better(struct candidate first, struct candidate second)
{
    if (!first.size != !second.size)
        return !first.size;
    if (first.weight != second.weight)
        return first.weight > second.weight;
    return first.size != second.size ? first.size < second.size : first.guid > second.guid;
}

static uint32_t size_of(struct preinliner *self, const struct profile_node *context)
{
    return self->options->uses_code_sizes ? sizes_of(&self->sizes, self->profile, context)
                                          : (uint32_t)context->body.counts.count;
}

static void queue_callees(struct preinliner *self, const struct profile_node *caller)
{
    SCOPED(vector) profile_node_vector callees = {0};
    profile_list_children(self->profile, caller, &callees);
    vector_each (callee, &callees) {
        if (!(*callee)->body.exists)
            continue;
        struct candidate candidate = {*callee, context_weight(*callee), profile_guid(self->profile, (*callee)->name),
                                      size_of(self, *callee)};
        heap_push(&self->queue, candidate, is_better);
    }
}

// ---- Deciding ----

static bool is_worth_inlining(const struct preinliner *self, const struct candidate *candidate)
{
    const struct preinliner_options *options = self->options;
    bool was_inlined = candidate->context->body.attributes & ATTRIBUTE_WAS_INLINED;
    if (options->replays)
        return was_inlined;
    if (candidate->weight <= self->cold)
        return candidate->size < options->cold_threshold;
    double hotness = ((double)candidate->weight - (double)self->cold) / ((double)self->top - (double)self->cold);
    double limit = options->hot_threshold * MIN(hotness, 1.0) * 100 + options->cold_threshold + 1;
    return candidate->size < (uint32_t)(int64_t)limit * (was_inlined ? options->earlier_inlining_factor : 1);
}

static void inline_into(struct preinliner *self, const struct profile_node *function)
{
    const struct preinliner_options *options = self->options;
    uint64_t size = size_of(self, function);
    uint64_t budget = MAX(MIN(size * options->growth_limit, options->largest_budget), options->least_budget);
    self->queue.count = 0;
    queue_callees(self, function);
    while (self->queue.count && size < budget) {
        struct candidate best = self->queue.items[0];
        heap_drop_first(&self->queue, is_better);
        if (!is_worth_inlining(self, &best))
            continue;
        *map_put(&self->inlined, (uintptr_t)best.context) = true;
        best.context->body.attributes |= ATTRIBUTE_SHOULD_INLINE;
        size += best.size;
        queue_callees(self, best.context);
    }
}

void profile_preinline(struct profile *profile, struct pgo_subject *subject, const struct profile_summary *summary,
                       uint64_t cold, const struct preinliner_options *options)
{
    size_t name_count = profile->names.strings.count;
    SCOPED(memory) profile_node_vector *contexts = NEW_ARRAY(profile_node_vector, name_count + 1);
    struct preinliner self = {profile, options, .cold = cold, summary_count_at(summary, TOP_CUTOFF), contexts};
    if (options->uses_code_sizes)
        sizes_init(&self.sizes, subject, options->jobs);
    list_contexts(&self);
    SCOPED(vector) id_vector order = {0};
    call_order_list(profile, cold, options->sorts_cycles, &order);
    vector_each (name, &order) {
        const struct profile_node *function = gather_at_top(&self, *name);
        vector_fini(&contexts[*name]);
        if (function && function->body.exists)
            inline_into(&self, function);
    }
    profile->is_preinlined = true;
    sizes_fini(&self.sizes);
    map_fini(&self.moved);
    map_fini(&self.inlined);
    vector_fini(&self.queue);
}
