#include "pgo/stack_contexts.h"

struct converter {
    struct pgo_subject *subject;
    const struct trie *stacks;
    struct context_limits limits;
    struct counters *out;
    // Of the stack at hand.
    id_vector calls, frames;
    bool has_frames;
    node_id context;     // with probes
    struct map contexts; // without: by the inliners and name of the top, plus one
    id_vector keys;
};

// A context reaches back no further than the last call from another binary.
static void list_calls(const struct trie *stacks, node_id stack, id_vector *out)
{
    size_t depth = 0;
    for (node_id node = stack; node && trie_node(stacks, node)->key != SPOT_EXTERNAL;
         node = trie_node(stacks, node)->parent)
        depth++;
    out->count = 0;
    vector_extend(out, depth);
    for (; depth--; stack = trie_node(stacks, stack)->parent)
        out->items[depth] = trie_node(stacks, stack)->key;
}

static void enter_stack(struct converter *self, node_id stack)
{
    list_calls(self->stacks, stack, &self->calls);
    if (self->subject->has_probes) {
        context_shorten(&self->calls, self->limits);
        self->context = counters_context(self->out, &self->calls);
        return;
    }
    map_fini(&self->contexts);
    self->frames.count = 0;
    self->has_frames = true;
    vector_each (call, &self->calls)
        self->has_frames &= subject_push_call(self->subject, *call, &self->frames);
}

static node_id context_of(struct converter *self, struct origin top)
{
    if (!self->has_frames || !top.is_known)
        return TRIE_ROOT;
    uint64_t *known = map_put(&self->contexts, (uint64_t)top.inliners << 32 | top.own.name);
    if (*known)
        return (node_id)*known;
    self->keys.count = 0;
    vector_append(&self->keys, self->frames.items, self->frames.count);
    subject_push_inliners(self->subject, top.inliners, &self->keys);
    context_shorten(&self->keys, self->limits);
    vector_push(&self->keys, frame_table_add(&self->subject->frames, top.own.name, 0));
    *known = counters_context(self->out, &self->keys);
    if (top.inliners)
        *map_put(&self->out->inlined, *known) = true;
    return (node_id)*known;
}

static void count_in(struct converter *self, struct map *counts, node_id context, struct span span, uint64_t count)
{
    counter_add(counts, context, counters_span(self->out, span.from, span.to), count);
}

// Counts each piece that has one inline context.
static void count_pieces(struct converter *self, const struct span_count *range)
{
    struct image *image = &self->subject->image;
    struct span piece = {0};
    struct origin first = {0};
    image_each (id, image, range->span.from, range->span.to) {
        struct origin origin = source_origin(&self->subject->source, id);
        if (!origin.is_known || !first.is_known || origin.inliners != first.inliners) {
            if (piece.from)
                count_in(self, &self->out->ranges, context_of(self, first), piece, range->count);
            piece.from = image_get(image, id).at;
            first = origin;
        }
        piece.to = image_get(image, id).at;
    }
    count_in(self, &self->out->ranges, context_of(self, first), piece, range->count);
}

static node_id branch_context(struct converter *self, spot from)
{
    struct pgo_subject *subject = self->subject;
    return subject->has_probes ? self->context
                               : context_of(self, source_origin(&subject->source, image_step(&subject->image, from)));
}

void stack_contexts_count(struct pgo_subject *subject, const struct trie *stacks, struct context_limits limits,
                          struct map *ranges, struct map *branches, struct counters *out)
{
    struct converter self = {subject, stacks, limits, out};
    SCOPED(count_groups) struct count_groups range_groups = counters_group(out, stacks, ranges);
    SCOPED(count_groups) struct count_groups branch_groups = counters_group(out, stacks, branches);
    for (node_id stack = 0; stack < stacks->nodes.count; stack++) {
        if (!groups_size(&range_groups, stack) && !groups_size(&branch_groups, stack))
            continue;
        enter_stack(&self, stack);
        groups_each (range, &range_groups, stack) {
            if (subject->has_probes)
                count_in(&self, &out->ranges, self.context, range->span, range->count);
            else
                count_pieces(&self, range);
        }
        groups_each (branch, &branch_groups, stack)
            count_in(&self, &out->branches, branch_context(&self, branch->span.from), branch->span, branch->count);
    }
    vector_fini(&self.calls);
    vector_fini(&self.frames);
    vector_fini(&self.keys);
    map_fini(&self.contexts);
}
