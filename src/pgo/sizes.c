#include "pgo/sizes.h"

#include "base/workers.h"

#include <stdatomic.h>

// One step outward from an inlined function. The first link stands for none.
struct size_link {
    frame_id frame;
    uint32_t outer;
};

// Some of a function's code.
struct size_piece {
    struct size_link first; // its frame is the function itself
    uint32_t bytes;
};

static frame_id own_frame(struct sizes *sizes, name_id name)
{
    vector_extend(&sizes->own_frames, name + 1UL);
    frame_id *known = &sizes->own_frames.items[name];
    *known = *known ? *known : 1 + frame_table_add(&sizes->subject->frames, name, 0);
    return *known - 1;
}

static struct size_piece *add_piece(struct sizes *sizes, name_id name, uint32_t outer)
{
    return vector_push(&sizes->shards[name % SIZE_SHARD_COUNT].pieces,
                       (struct size_piece){{own_frame(sizes, name), outer}});
}

static void measure_part(struct sizes *sizes, struct part part)
{
    struct pgo_subject *subject = sizes->subject;
    struct origin last = {0};
    struct size_piece *piece = NULL;
    image_each (id, &subject->image, part.start, part.end - 1) {
        struct origin origin = source_origin(&subject->source, id);
        if (!origin.is_known)
            continue;
        if (!piece || origin.inliners != last.inliners || origin.own.name != last.own.name)
            piece = add_piece(sizes, origin.own.name, origin.inliners);
        last = origin;
        piece->bytes += image_get(&subject->image, id).length;
    }
}

// The source's chains become the first links, under the same ids.
static void link_chains(struct sizes *sizes)
{
    struct pgo_subject *subject = sizes->subject;
    vector_push(&sizes->links, (struct size_link){0});
    for (node_id id = 1; id < subject->source.chains.nodes.count; id++) {
        const struct trie_node *chain = trie_node(&subject->source.chains, id);
        struct frame frame = subject_frame(subject, chain->key);
        profile_place probe = place_at(discriminator_probe_index(place_discriminator(frame.place)), 0);
        frame_id key = subject->has_probes ? frame_table_add(&subject->frames, frame.name, probe) : chain->key;
        vector_push(&sizes->links, (struct size_link){key, chain->parent});
    }
}

// An inlined function that left probes and no code costs nothing.
static void note_probed(struct sizes *sizes)
{
    const struct probe_copy *copies = sizes->subject->probes.copies.items;
    uint32_t first = (uint32_t)sizes->links.count;
    for (uint32_t id = 0; id < sizes->subject->probes.copies.count; id++) {
        const struct probe_copy *copy = &copies[id], *inliner = &copies[copy->inliner];
        struct size_link link = {0};
        if (copy->inliner)
            link = (struct size_link){frame_table_add(&sizes->subject->frames, inliner->name, place_at(copy->site, 0)),
                                      inliner->inliner ? first + copy->inliner : 0};
        vector_push(&sizes->links, link);
        if (copy->probe_count)
            add_piece(sizes, copy->name, copy->inliner ? first + id : 0);
    }
}

static void build_shard(const struct sizes *sizes, struct size_shard *shard)
{
    trie_init(&shard->inliners);
    vector_each (piece, &shard->pieces) {
        node_id node = trie_child(&shard->inliners, TRIE_ROOT, piece->first.frame);
        for (uint32_t link = piece->first.outer; link; link = sizes->links.items[link].outer)
            node = trie_child(&shard->inliners, node, sizes->links.items[link].frame);
        vector_extend(&shard->bytes, shard->inliners.nodes.count);
        shard->bytes.items[node] = MAX(shard->bytes.items[node], 1) + piece->bytes;
    }
    vector_fini(&shard->pieces);
}

struct builder {
    struct sizes *sizes;
    atomic_size_t next_shard;
};

static void build_shards(void *context)
{
    struct builder *builder = context;
    for (size_t shard; (shard = builder->next_shard++) < SIZE_SHARD_COUNT;)
        build_shard(builder->sizes, &builder->sizes->shards[shard]);
}

void sizes_init(struct sizes *sizes, struct pgo_subject *subject, size_t jobs)
{
    enum { LEAST_SHARE = WORK_SIZE(1 << 14) };
    *sizes = (struct sizes){subject};
    struct source *source = &subject->source;
    map_each (function, &subject->sampled)
        for (part_id id = source_function(source, (part_id)function->value); id;
             id = source->parts.items[id].next_of_function)
            measure_part(sizes, source->parts.items[id]);
    link_chains(sizes);
    note_probed(sizes);
    workers_run(&(struct builder){sizes}, 0, MIN(workers_count(jobs), sizes->links.count / LEAST_SHARE + 1),
                build_shards);
    vector_fini(&sizes->links);
}

void sizes_fini(struct sizes *sizes)
{
    for (struct size_shard *shard = sizes->shards; shard < sizes->shards + SIZE_SHARD_COUNT; shard++) {
        trie_fini(&shard->inliners);
        vector_fini(&shard->bytes);
    }
    vector_fini(&sizes->own_frames);
}

static uint64_t visiting_key(const struct sizes *sizes, struct profile *profile, const struct size_shard *shard,
                             node_id node)
{
    struct frame frame = subject_frame(sizes->subject, trie_node(&shard->inliners, node)->key);
    return profile_visiting_key(profile, frame.place, frame.name);
}

// The caller that llvm-profgen would pick; any would do.
static node_id some_inliner(const struct sizes *sizes, struct profile *profile, const struct size_shard *shard,
                            node_id node)
{
    node_id best = TRIE_ROOT;
    uint64_t best_key = 0;
    for (node_id child = trie_node(&shard->inliners, node)->first_child; child;
         child = trie_node(&shard->inliners, child)->next_sibling) {
        uint64_t key = visiting_key(sizes, profile, shard, child);
        if (!best || key < best_key) {
            best = child;
            best_key = key;
        }
    }
    return best;
}

// A function that has no code gets the size of the one that llvm-profgen would pick.
static const struct size_shard *shard_of_stand_in(struct sizes *sizes, struct profile *profile)
{
    const struct size_shard *best = sizes->shards;
    uint64_t best_key = UINT64_MAX;
    for (const struct size_shard *shard = best; !sizes->stand_in && shard < sizes->shards + SIZE_SHARD_COUNT; shard++) {
        node_id node = some_inliner(sizes, profile, shard, TRIE_ROOT);
        uint64_t key = node ? visiting_key(sizes, profile, shard, node) : UINT64_MAX;
        best = key < best_key ? shard : best;
        best_key = MIN(key, best_key);
    }
    sizes->stand_in = sizes->stand_in ? sizes->stand_in : best;
    return sizes->stand_in;
}

uint32_t sizes_of(struct sizes *sizes, struct profile *profile, const struct profile_node *context)
{
    const struct size_shard *shard = &sizes->shards[context->name % SIZE_SHARD_COUNT];
    node_id node = TRIE_ROOT;
    uint64_t bytes = 0;
    for (profile_place site = 0; context->parent; site = context->site, context = context->parent) {
        // Most functions are inlined nowhere, so that there is nothing more to look up.
        if (node && !trie_node(&shard->inliners, node)->first_child)
            break;
        node_id next = trie_find(&shard->inliners, node, frame_table_add(&sizes->subject->frames, context->name, site));
        if (!next)
            break;
        node = next;
        bytes = shard->bytes.items[node] ? shard->bytes.items[node] : bytes;
    }
    shard = node ? shard : shard_of_stand_in(sizes, profile);
    while (!bytes && (node = some_inliner(sizes, profile, shard, node)))
        bytes = shard->bytes.items[node];
    return bytes ? (uint32_t)(bytes - 1) : 0;
}
