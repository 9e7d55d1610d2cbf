#include "model/profile.h"

#include "base/cursor.h"
#include "base/memory.h"

#include <md5.h>

enum { NODES_IN_BLOCK = 1024 };

// A profile has very many short vectors, so these start smaller than others do.
#define insert_at(vector, index, ...)                                                                        \
    ({                                                                                                       \
        if ((vector)->count == (vector)->capacity) {                                                         \
            (vector)->capacity = (vector)->capacity * 2 + 1;                                                 \
            (vector)->items =                                                                                \
                memory_require(reallocarray((vector)->items, (vector)->capacity, VECTOR_ITEM_SIZE(vector))); \
        }                                                                                                    \
        __auto_type at_ = (vector)->items + (index);                                                         \
        memmove(at_ + 1, at_, ((vector)->count++ - (index)) * VECTOR_ITEM_SIZE(vector));                     \
        *at_ = __VA_ARGS__;                                                                                  \
    })

#define remove_at(vector, index, removed)                                     \
    memmove((vector)->items + (index), (vector)->items + (index) + (removed), \
            (((vector)->count -= (removed)) - (index)) * VECTOR_ITEM_SIZE(vector))

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    profile->root = profile_new_node(profile);
}

void profile_fini(struct profile *profile)
{
    for (size_t i = 0; i < profile->node_count; i++) {
        struct profile_node *node = &profile->blocks.items[i / NODES_IN_BLOCK][i % NODES_IN_BLOCK];
        body_clear(&node->body);
        vector_fini(&node->children);
    }
    vector_each (block, &profile->blocks)
        free(*block);
    vector_fini(&profile->blocks);
    vector_fini(&profile->guids);
    interner_fini(&profile->names);
}

uint64_t name_guid(const char *name)
{
    MD5_CTX state;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, (const uint8_t *)name, strlen(name));
    MD5Final(digest, &state);
    struct cursor in = cursor_over(digest, sizeof(digest));
    return cursor_u64(&in);
}

uint64_t profile_guid(struct profile *profile, name_id name)
{
    vector_extend(&profile->guids, name + 1U);
    uint64_t *guid = &profile->guids.items[name];
    return *guid ? *guid : (*guid = name_guid(profile_name(profile, name)));
}

struct profile_node *profile_new_node(struct profile *profile)
{
    if (profile->node_count % NODES_IN_BLOCK == 0)
        vector_push(&profile->blocks, NEW_ARRAY(struct profile_node, NODES_IN_BLOCK));
    return *vector_last(&profile->blocks) + profile->node_count++ % NODES_IN_BLOCK;
}

// Sets `index` to where the link is or would be.
static bool find_link(const link_vector *links, profile_place place, name_id name, size_t *index)
{
    size_t low = 0;
    for (size_t high = links->count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct profile_link *link = &links->items[middle];
        if (link->place < place || (link->place == place && link->name < name))
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < links->count && links->items[low].place == place && links->items[low].name == name;
}

struct profile_node *profile_find_child(const struct profile_node *parent, profile_place site, name_id name)
{
    size_t index = 0;
    return find_link(&parent->children, site, name, &index) ? parent->children.items[index].node : NULL;
}

struct profile_node *profile_child(struct profile *profile, struct profile_node *parent, profile_place site,
                                   name_id name)
{
    struct profile_node *child = profile_find_child(parent, site, name);
    if (!child) {
        child = profile_new_node(profile);
        child->name = name;
        profile_attach(parent, site, child);
    }
    return child;
}

void profile_attach(struct profile_node *parent, profile_place site, struct profile_node *child)
{
    size_t index = 0;
    find_link(&parent->children, site, child->name, &index);
    insert_at(&parent->children, index, (struct profile_link){site, child->name, .node = child});
    child->parent = parent;
    child->site = site;
}

void profile_detach(struct profile_node *child)
{
    size_t index = 0;
    if (find_link(&child->parent->children, child->site, child->name, &index))
        remove_at(&child->parent->children, index, 1);
    child->parent = NULL;
}

uint64_t profile_visiting_key(struct profile *profile, profile_place site, name_id name)
{
    return profile_guid(profile, name) + 33 * (site << 32 | site >> 32);
}

static int compare_for_visit(const void *left, const void *right, void *profile)
{
    const struct profile_node *one = *(struct profile_node *const *)left, *other = *(struct profile_node *const *)right;
    uint64_t first = profile_visiting_key(profile, one->site, one->name);
    uint64_t second = profile_visiting_key(profile, other->site, other->name);
    return COMPARE(first, second);
}

void profile_list_children(struct profile *profile, const struct profile_node *parent, profile_node_vector *out)
{
    vector_each (link, &parent->children)
        vector_push(out, link->node);
    size_t count = parent->children.count;
    if (count > 1)
        qsort_r((void *)(out->items + out->count - count), count, VECTOR_ITEM_SIZE(out), compare_for_visit, profile);
}

static void list_below(const struct profile_node *parent, bool descends, profile_node_vector *out)
{
    vector_each (link, &parent->children) {
        if (link->node->body.exists)
            vector_push(out, link->node);
        if (descends)
            list_below(link->node, true, out);
    }
}

void profile_list(const struct profile *profile, profile_node_vector *out)
{
    list_below(profile->root, profile->has_contexts, out);
}

uint64_t *body_count(struct profile_body *body, profile_place place)
{
    body->exists = true;
    size_t after = vector_count_up_to(&body->counts, place, place);
    if (after && body->counts.items[after - 1].place == place)
        return &body->counts.items[after - 1].count;
    insert_at(&body->counts, after, (struct profile_count){place, 0});
    return &body->counts.items[after].count;
}

uint64_t *body_target(struct profile_body *body, profile_place place, name_id name)
{
    size_t index = 0;
    if (!find_link(&body->targets, place, name, &index)) {
        body_count(body, place);
        insert_at(&body->targets, index, (struct profile_link){place, name, .count = 0});
    }
    return &body->targets.items[index].count;
}

uint64_t body_target_count(const struct profile_body *body, profile_place place, name_id name)
{
    size_t index = 0;
    return find_link(&body->targets, place, name, &index) ? body->targets.items[index].count : 0;
}

uint64_t body_remove_target(struct profile_body *body, profile_place place, name_id name)
{
    size_t after = vector_count_up_to(&body->counts, place, place), index = 0;
    if (!after || body->counts.items[after - 1].place != place)
        return 0;
    uint64_t *count = &body->counts.items[after - 1].count, taken = 0;
    if (find_link(&body->targets, place, name, &index)) {
        taken = MIN(*count, body->targets.items[index].count);
        remove_at(&body->targets, index, 1);
    }
    *count -= taken;
    if (*count)
        return taken;
    remove_at(&body->counts, after - 1, 1);
    find_link(&body->targets, place, 0, &index);
    size_t others = vector_count_up_to(&body->targets, place, place) - index;
    if (others)
        remove_at(&body->targets, index, others);
    return taken;
}

static void merge_counts(struct profile_body *into, const struct profile_body *from)
{
    // Contexts of one function mostly have the same places.
    for (size_t i = 0; i < from->counts.count; i++) {
        const struct profile_count *own = &from->counts.items[i];
        bool is_aligned = i < into->counts.count && into->counts.items[i].place == own->place;
        count_add(is_aligned ? &into->counts.items[i].count : body_count(into, own->place), own->count);
    }
}

bool body_merge(struct profile_body *into, const struct profile_body *from)
{
    if (into->checksum && into->checksum != from->checksum)
        return false;
    if (!into->exists)
        into->attributes = from->attributes;
    into->exists = true;
    into->checksum = from->checksum;
    count_add(&into->total, from->total);
    count_add(&into->head, from->head);
    merge_counts(into, from);
    vector_each (target, &from->targets)
        count_add(body_target(into, target->place, target->name), target->count);
    return true;
}

void body_clear(struct profile_body *body)
{
    vector_fini(&body->counts);
    vector_fini(&body->targets);
    *body = (struct profile_body){0};
}

uint64_t body_entry_estimate(const struct profile_body *body)
{
    uint64_t count = body->head ? body->head : body->counts.count ? body->counts.items[0].count : 0;
    return count ? count : body->total > 0;
}

void profile_merge_inlined(struct profile *profile, struct profile_node *into, const struct profile_node *from)
{
    if (!body_merge(&into->body, &from->body))
        return;
    vector_each (link, &from->children)
        profile_merge_inlined(profile, profile_child(profile, into, link->place, link->name), link->node);
}

void profile_add_to_totals(struct profile_node *node, uint64_t count)
{
    for (; node->parent; node = node->parent) {
        node->body.exists = true;
        count_add(&node->body.total, count);
    }
}
