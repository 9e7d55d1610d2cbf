#include "pgo/sizes.h"

static node_id step_out(struct sizes *sizes, node_id node, name_id name, profile_place place)
{
    return trie_child(&sizes->inliners, node, frame_table_add(&sizes->subject->frames, name, place));
}

static void add_bytes(struct sizes *sizes, node_id node, uint64_t bytes)
{
    vector_extend(&sizes->bytes, sizes->inliners.nodes.count);
    sizes->bytes.items[node] = MAX(sizes->bytes.items[node], 1) + bytes;
}

static node_id node_of(struct sizes *sizes, struct origin origin)
{
    const struct pgo_subject *subject = sizes->subject;
    const struct trie *chains = &subject->source.chains;
    node_id node = step_out(sizes, TRIE_ROOT, origin.own.name, 0);
    for (node_id chain = origin.inliners; chain; chain = trie_node(chains, chain)->parent) {
        struct frame frame = subject_frame(subject, trie_node(chains, chain)->key);
        if (subject->has_probes)
            frame.place = place_at(discriminator_probe_index(place_discriminator(frame.place)), 0);
        node = step_out(sizes, node, frame.name, frame.place);
    }
    return node;
}

static void measure_part(struct sizes *sizes, struct part part)
{
    struct pgo_subject *subject = sizes->subject;
    struct origin last = {0};
    node_id node = TRIE_ROOT;
    image_each (id, &subject->image, part.start, part.end - 1) {
        struct origin origin = source_origin(&subject->source, id);
        if (!origin.is_known)
            continue;
        if (!node || origin.inliners != last.inliners || origin.own.name != last.own.name)
            node = node_of(sizes, last = origin);
        add_bytes(sizes, node, image_get(&subject->image, id).length);
    }
}

// An inlined function that left probes and no code costs nothing.
static void note_probed(struct sizes *sizes)
{
    const struct probe_copy *copies = sizes->subject->probes.copies.items;
    vector_each (copy, &sizes->subject->probes.copies) {
        if (!copy->probe_count)
            continue;
        node_id node = step_out(sizes, TRIE_ROOT, copy->name, 0);
        for (const struct probe_copy *inner = copy; inner->inliner; inner = &copies[inner->inliner])
            node = step_out(sizes, node, copies[inner->inliner].name, place_at(inner->site, 0));
        add_bytes(sizes, node, 0);
    }
}

void sizes_init(struct sizes *sizes, struct pgo_subject *subject)
{
    *sizes = (struct sizes){subject};
    trie_init(&sizes->inliners);
    struct source *source = &subject->source;
    map_each (function, &subject->sampled)
        for (part_id id = source_function(source, (part_id)function->value); id;
             id = source->parts.items[id].next_of_function)
            measure_part(sizes, source->parts.items[id]);
    note_probed(sizes);
    vector_extend(&sizes->bytes, sizes->inliners.nodes.count);
}

void sizes_fini(struct sizes *sizes)
{
    trie_fini(&sizes->inliners);
    vector_fini(&sizes->bytes);
}

// The caller that llvm-profgen would pick; any would do.
static node_id some_inliner(const struct sizes *sizes, struct profile *profile, node_id node)
{
    node_id best = TRIE_ROOT;
    uint64_t best_key = 0;
    for (node_id child = trie_node(&sizes->inliners, node)->first_child; child;
         child = trie_node(&sizes->inliners, child)->next_sibling) {
        struct frame frame = subject_frame(sizes->subject, trie_node(&sizes->inliners, child)->key);
        uint64_t key = profile_visiting_key(profile, frame.place, frame.name);
        if (!best || key < best_key) {
            best = child;
            best_key = key;
        }
    }
    return best;
}

uint32_t sizes_of(struct sizes *sizes, struct profile *profile, const struct profile_node *context)
{
    node_id node = TRIE_ROOT;
    uint64_t bytes = 0;
    for (profile_place site = 0; context->parent; site = context->site, context = context->parent) {
        node_id next = trie_find(&sizes->inliners, node, frame_table_add(&sizes->subject->frames, context->name, site));
        if (!next)
            break;
        node = next;
        bytes = sizes->bytes.items[node] ? sizes->bytes.items[node] : bytes;
    }
    while (!bytes && (node = some_inliner(sizes, profile, node)))
        bytes = sizes->bytes.items[node];
    return bytes ? (uint32_t)(bytes - 1) : 0;
}
