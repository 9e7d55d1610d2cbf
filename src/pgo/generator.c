#include "pgo/generator.h"

static void cover_range(struct generator *self, spot first, spot last, uint64_t count)
{
    struct image *image = &self->subject->image;
    image_each (id, image, first, last) {
        if (UNLIKELY(id >= self->covered_index.count))
            vector_extend(&self->covered_index, image->steps.count);
        uint32_t *index = &self->covered_index.items[id];
        if (!*index) {
            vector_push(&self->covered, (struct covered_step){id, 0});
            *index = (uint32_t)self->covered.count;
        }
        count_add(&self->covered.items[*index - 1].count, count);
    }
}

static void cover_with_zeroes(struct generator *self)
{
    struct source *source = &self->subject->source;
    if (self->options->fills_all_functions) {
        source_read_all(source);
        for (part_id id = 1; id < source->parts.count; id++)
            cover_range(self, source->parts.items[id].start, source->parts.items[id].end - 1, 0);
        return;
    }
    SCOPED(map) struct map filled = {0};
    groups_each (range, &self->ranges, TRIE_ROOT) {
        part_id id = source_part(source, range->span.from);
        if (!id || (*map_put(&filled, source->parts.items[id].name))++)
            continue;
        for (id = source_function(source, id); id; id = source->parts.items[id].next_of_function)
            cover_range(self, source->parts.items[id].start, source->parts.items[id].end - 1, 0);
    }
}

void generator_cover(struct generator *self, node_id context)
{
    vector_each (step, &self->covered)
        self->covered_index.items[step->id] = 0;
    self->covered.count = 0;
    if (!self->counters->has_contexts)
        cover_with_zeroes(self);
    groups_each (range, &self->ranges, context)
        cover_range(self, range->span.from, range->span.to, range->count);
}

static uint64_t update_total(struct profile_node *node, bool descends)
{
    uint64_t *total = &node->body.total;
    *total = 0;
    vector_each (place, &node->body.counts)
        count_add(total, place->count);
    if (descends)
        vector_each (link, &node->children)
            count_add(total, update_total(link->node, true));
    return *total;
}

void generator_update_totals(struct generator *self)
{
    if (!self->options->updates_totals)
        return;
    SCOPED(vector) profile_node_vector nodes = {0};
    profile_list(self->profile, &nodes);
    vector_each (node, &nodes)
        update_total(*node, !self->profile->has_contexts);
}

// A call at the very end of a sample is counted as a branch, but lies in no range.
void generator_raise_to_targets(struct generator *self)
{
    SCOPED(vector) profile_node_vector nodes = {0};
    profile_list(self->profile, &nodes);
    vector_each (node, &nodes) {
        struct profile_body *body = &(*node)->body;
        uint64_t sum = 0;
        vector_each (target, &body->targets) {
            if (target == body->targets.items || target[-1].place != target->place)
                sum = 0;
            count_add(&sum, target->count);
            uint64_t *count = body_count(body, target->place);
            *count = MAX(*count, sum);
        }
    }
}

static void note_once(struct pgo_subject *subject, struct map *noted, spot at)
{
    enum { BITS = 64 }; // spots that share an entry
    uint64_t *word = map_put(noted, at / BITS), bit = 1UL << at % BITS;
    if (!(*word & bit))
        subject_note_sampled(subject, at);
    *word |= bit;
}

static void note_sampled_functions(struct generator *self)
{
    struct pgo_subject *subject = self->subject;
    const struct trie *contexts = &self->counters->contexts;
    SCOPED(map) struct map noted = {0};
    for (node_id context = 0; context < contexts->nodes.count; context++) {
        if (subject->has_probes)
            note_once(subject, &noted, trie_node(contexts, context)->key);
        groups_each (branch, &self->branches, context) {
            note_once(subject, &noted, branch->span.from);
            note_once(subject, &noted, branch->span.to);
        }
        groups_each (range, &self->ranges, context) {
            note_once(subject, &noted, range->span.from);
            count_add(&self->faults.totals[OF_RANGES], range->count);
            if (!source_part(&subject->source, range->span.from))
                faults_add(&self->faults, FAULT_NO_FUNCTION, range->span.from, range->count);
        }
    }
}

static void generator_fini(struct generator *self)
{
    count_groups_fini(&self->ranges);
    count_groups_fini(&self->branches);
    faults_fini(&self->faults);
    vector_fini(&self->covered);
    vector_fini(&self->covered_index);
}
SCOPE_FINISHES(generator)

struct error *profile_generate(struct pgo_subject *subject, struct counters *counters,
                               const struct generator_options *options, const struct notices *notices,
                               struct profile *profile)
{
    SCOPED(generator) struct generator self = {subject, counters, options, profile};
    self.ranges = counters_group(counters, &counters->contexts, &counters->ranges);
    self.branches = counters_group(counters, &counters->contexts, &counters->branches);
    profile->has_contexts = counters->has_contexts;
    profile->has_probes = subject->has_probes;
    profile->is_flow_sensitive = subject->image.is_flow_sensitive;
    note_sampled_functions(&self);
    if (subject->has_probes) {
        TRY(subject_read_probes(subject));
        (counters->has_contexts ? generate_by_probes_in_contexts : generate_by_probes)(&self);
    } else {
        (counters->has_contexts ? generate_by_lines_in_contexts : generate_by_lines)(&self);
    }
    faults_say(&self.faults, &subject->image, options->lists_addresses, notices);
    return NULL;
}
