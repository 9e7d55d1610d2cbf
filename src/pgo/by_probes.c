// Profiles whose places are probe indexes.
#include "pgo/generator.h"
#include "pgo/tail_calls.h"

static profile_place place_of(const struct probe *probe)
{
    return place_at(probe->index, probe->discriminator);
}

// ---- Without contexts ----

// `nodes` holds earlier answers, by copy.
static struct profile_node *inlined_node(struct generator *self, struct profile_node **nodes, uint32_t copy)
{
    if (nodes[copy])
        return nodes[copy];
    const struct probe_copy *own = &self->subject->probes.copies.items[copy];
    struct profile_node *parent = own->site ? inlined_node(self, nodes, own->inliner) : self->profile->root;
    nodes[copy] = profile_child(self->profile, parent, place_at(own->site, 0), own->name);
    nodes[copy]->body.exists = true;
    nodes[copy]->body.checksum = own->checksum;
    return nodes[copy];
}

void generate_by_probes(struct generator *self)
{
    struct pgo_subject *subject = self->subject;
    SCOPED(memory) struct profile_node **nodes = NEW_ARRAY(struct profile_node *, subject->probes.copies.count);
    generator_cover(self, TRIE_ROOT);
    vector_each (step, &self->covered)
        probes_each (probe, &subject->probes, image_get(&subject->image, step->id).at) {
            struct profile_node *node = inlined_node(self, nodes, probe->copy);
            profile_add_to_totals(node, step->count);
            count_add(body_count(&node->body, place_of(probe)), step->count);
            if (probe->index == PROBE_ENTRY_INDEX)
                count_add(&node->body.head, step->count);
        }
    groups_each (branch, &self->branches, TRIE_ROOT) {
        const struct probe *call = probes_call_at(&subject->probes, branch->span.from);
        name_id callee = 0;
        if (call && source_callee(&subject->source, branch->span.to, &callee))
            count_add(body_target(&inlined_node(self, nodes, call->copy)->body, place_at(call->index, 0), callee),
                      branch->count);
    }
    generator_raise_to_targets(self);
    generator_update_totals(self);
}

// ---- With contexts ----

// What one copy of a function has under the context at hand.
struct copy_state {
    struct profile_node *node;
    node_id context; // plus one; the rest is stale if it is another
    bool has_zeroes;
};

struct context_builder {
    struct generator *generator;
    struct tail_calls *tail_calls; // NULL if none are inferred
    struct copy_state *copies;
    node_id context;
    id_vector calls, all_calls;
    id_vector callers; // the frames that lead to `function`
    uint64_t function; // its name plus one, or zero before there is one
    id_vector frames;
};

// Frames for the context's calls, with the tail calls that lead on to the function that holds `leaf`.
static void find_callers(struct context_builder *self, spot leaf)
{
    struct pgo_subject *subject = self->generator->subject;
    part_id part = source_part(&subject->source, leaf);
    uint64_t function = part ? subject->source.parts.items[part].name + 1UL : UINT64_MAX;
    if (function == self->function)
        return;
    self->function = function;
    const id_vector *calls = &self->calls;
    if (self->tail_calls) {
        tail_calls_complete(self->tail_calls, &self->calls, leaf, &self->all_calls);
        calls = &self->all_calls;
    }
    self->callers.count = 0;
    spot cut = SPOT_NONE;
    vector_each (call, calls)
        if (!subject_push_call(subject, *call, &self->callers)) {
            self->callers.count = 0;
            cut = *call;
        }
    self->generator->faults.totals[OF_CONTEXTS]++;
    if (cut)
        faults_add(&self->generator->faults, FAULT_NO_CALL_PROBE, cut, 1);
}

static struct copy_state *state_of(struct context_builder *self, const struct probe *probe)
{
    struct copy_state *state = &self->copies[probe->copy];
    if (state->context == self->context + 1)
        return state;
    struct generator *generator = self->generator;
    struct pgo_subject *subject = generator->subject;
    const struct probe_copy *copy = &subject->probes.copies.items[probe->copy];
    find_callers(self, probe->at);
    self->frames.count = 0;
    vector_append(&self->frames, self->callers.items, self->callers.count);
    subject_push_probe_inliners(subject, probe->copy, &self->frames);
    context_shorten(&self->frames, generator->options->limits);
    *state =
        (struct copy_state){subject_descend(subject, generator->profile, &self->frames, copy->name), self->context + 1};
    state->node->body.exists = true;
    state->node->body.checksum = copy->checksum;
    state->node->body.attributes |= copy->inliner ? ATTRIBUTE_WAS_INLINED : 0;
    return state;
}

static void count_place(struct profile_body *body, profile_place place, uint64_t count)
{
    count_add(body_count(body, place), count);
    count_add(&body->total, count);
}

static void count_block(struct context_builder *self, const struct probe *probe, uint64_t count)
{
    const struct probes *probes = &self->generator->subject->probes;
    const struct probe_copy *copy = &probes->copies.items[probe->copy];
    struct copy_state *state = state_of(self, probe);
    struct profile_node *node = state->node;
    // A block that is listed with zero is known to be cold. One that is missing was optimised away.
    if (!state->has_zeroes)
        for (uint32_t i = 0; i < copy->probe_count; i++)
            body_count(&node->body, place_of(&probes->list.items[copy->first_probe + i]));
    state->has_zeroes = true;
    count_place(&node->body, place_of(probe), count);
    if (probe->index != PROBE_ENTRY_INDEX)
        return;
    count_add(&node->body.head, count);
    if (copy->inliner && node->parent->parent) {
        struct profile_body *caller = &node->parent->body;
        caller->checksum = probes->copies.items[copy->inliner].checksum;
        count_place(caller, node->site, count);
        count_add(body_target(caller, node->site, node->name), count);
    }
}

static void count_context(struct context_builder *self)
{
    struct generator *generator = self->generator;
    struct pgo_subject *subject = generator->subject;
    counters_keys(generator->counters, self->context, &self->calls);
    self->function = 0;
    generator_cover(generator, self->context);
    vector_each (step, &generator->covered)
        probes_each (probe, &subject->probes, image_get(&subject->image, step->id).at)
            if (!probe->is_call)
                count_block(self, probe, step->count);
    groups_each (branch, &generator->branches, self->context) {
        const struct probe *call = probes_call_at(&subject->probes, branch->span.from);
        if (!call)
            continue;
        struct profile_body *body = &state_of(self, call)->node->body;
        count_place(body, place_at(call->index, 0), branch->count);
        name_id callee = 0;
        if (source_callee(&subject->source, branch->span.to, &callee))
            count_add(body_target(body, place_at(call->index, 0), callee), branch->count);
    }
}

void generate_by_probes_in_contexts(struct generator *generator)
{
    size_t context_count = generator->counters->contexts.nodes.count;
    SCOPED(tail_calls) struct tail_calls *tail_calls = NULL;
    if (generator->options->infers_tail_calls)
        tail_calls =
            tail_calls_create(&generator->subject->source, generator->branches.counts,
                              generator->branches.ends[context_count - 1], generator->options->tail_call_depth);
    SCOPED(memory) struct copy_state *copies = NEW_ARRAY(struct copy_state, generator->subject->probes.copies.count);
    struct context_builder self = {generator, tail_calls, copies};
    for (; self.context < context_count; self.context++)
        if (groups_size(&generator->ranges, self.context) || groups_size(&generator->branches, self.context))
            count_context(&self);
    vector_fini(&self.calls);
    vector_fini(&self.all_calls);
    vector_fini(&self.callers);
    vector_fini(&self.frames);
}
