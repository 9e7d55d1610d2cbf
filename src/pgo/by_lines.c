// Profiles whose places are line offsets and discriminators.
#include "pgo/generator.h"

// A line has run as often as the most frequent of its instructions.
static void count_line(struct generator *self, struct profile_body *body, profile_place place, uint64_t count)
{
    const struct source *source = &self->subject->source;
    uint64_t *own = body_count(body, source_base_place(source, place));
    if (self->options->counts_ip_only)
        count_add(own, count);
    else
        *own = MAX(*own, count_times(count, source_duplication(source, place)));
}

static struct origin origin_at(struct pgo_subject *subject, spot at)
{
    step_id id = image_step(&subject->image, at);
    return id ? source_origin(&subject->source, id) : (struct origin){0};
}

// ---- Without contexts ----

// `known` holds earlier answers.
static struct profile_node *inlined_node(struct generator *self, struct map *known, struct origin origin)
{
    uint64_t *node = map_put(known, (uint64_t)origin.inliners << 32 | origin.own.name);
    if (!*node) {
        SCOPED(vector) id_vector frames = {0};
        subject_push_inliners(self->subject, origin.inliners, &frames);
        *node = (uintptr_t)subject_descend(self->subject, self->profile, &frames, origin.own.name);
    }
    return (struct profile_node *)*node;
}

void generate_by_lines(struct generator *self)
{
    struct pgo_subject *subject = self->subject;
    SCOPED(map) struct map nodes = {0};
    generator_cover(self, TRIE_ROOT);
    vector_each (step, &self->covered) {
        struct origin origin = source_origin(&subject->source, step->id);
        if (!origin.is_known)
            continue;
        struct profile_node *node = inlined_node(self, &nodes, origin);
        profile_add_to_totals(node, count_times(step->count, image_get(&subject->image, step->id).length));
        count_line(self, &node->body, origin.own.place, step->count);
    }
    groups_each (branch, &self->branches, TRIE_ROOT) {
        name_id callee = 0;
        if (!source_callee(&subject->source, branch->span.to, &callee))
            continue;
        struct origin origin = origin_at(subject, branch->span.from);
        if (origin.is_known) {
            struct profile_node *caller = inlined_node(self, &nodes, origin);
            profile_add_to_totals(caller, 0);
            count_add(body_target(&caller->body, source_base_place(&subject->source, origin.own.place), callee),
                      branch->count);
        }
        struct profile_body *entered = &profile_child(self->profile, self->profile->root, 0, callee)->body;
        entered->exists = true;
        count_add(&entered->head, branch->count);
    }
    generator_raise_to_targets(self);
    generator_update_totals(self);
}

// ---- With contexts ----

static void count_calls(struct generator *self, node_id context, struct profile_node *node)
{
    struct pgo_subject *subject = self->subject;
    groups_each (branch, &self->branches, context) {
        name_id callee = 0;
        if (!source_callee(&subject->source, branch->span.to, &callee))
            continue;
        struct origin origin = context ? origin_at(subject, branch->span.from) : (struct origin){0};
        profile_place site = source_base_place(&subject->source, origin.own.place);
        if (origin.is_known)
            count_add(body_target(&node->body, site, callee), branch->count);
        struct profile_body *entered = &profile_child(self->profile, node, site, callee)->body;
        entered->exists = true;
        count_add(&entered->head, branch->count);
    }
}

static void count_body(struct generator *self, node_id context, struct profile_body *body)
{
    body->exists = true;
    if (map_get(&self->counters->inlined, context))
        body->attributes |= ATTRIBUTE_WAS_INLINED;
    generator_cover(self, context);
    vector_each (step, &self->covered) {
        struct origin origin = source_origin(&self->subject->source, step->id);
        if (origin.is_known) {
            count_line(self, body, origin.own.place, step->count);
            count_add(&body->total, step->count);
        }
    }
}

// No branch shows the entry to an inlined function, so its caller is credited with an estimate.
static void infer_calls(struct profile_node *node)
{
    vector_each (link, &node->children)
        infer_calls(link->node);
    if (!node->body.exists || node->body.head || !node->parent->parent)
        return;
    uint64_t count = body_entry_estimate(&node->body);
    count += !count && !node->body.counts.count;
    struct profile_body *caller = &node->parent->body;
    count_add(body_target(caller, node->site, node->name), count);
    count_add(body_count(caller, node->site), count);
    count_add(&caller->total, count);
}

void generate_by_lines_in_contexts(struct generator *self)
{
    const struct trie *contexts = &self->counters->contexts;
    SCOPED(vector) profile_node_vector nodes = {0}; // by context
    vector_push(&nodes, self->profile->root);
    count_calls(self, TRIE_ROOT, self->profile->root);
    for (node_id context = 1; context < contexts->nodes.count; context++) {
        node_id parent = trie_node(contexts, context)->parent;
        profile_place site = parent ? subject_frame(self->subject, trie_node(contexts, parent)->key).place : 0;
        name_id name = subject_frame(self->subject, trie_node(contexts, context)->key).name;
        struct profile_node *node = *vector_push(&nodes, profile_child(self->profile, nodes.items[parent], site, name));
        if (groups_size(&self->ranges, context) || groups_size(&self->branches, context)) {
            count_body(self, context, &node->body);
            count_calls(self, context, node);
        }
    }
    vector_each (link, &self->profile->root->children)
        infer_calls(link->node);
    generator_update_totals(self);
    generator_raise_to_targets(self);
}
