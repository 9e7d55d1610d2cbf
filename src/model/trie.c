#include "model/trie.h"

#include "base/memory.h"

static void put_in_bucket(struct trie *trie, node_id id)
{
    struct trie_node *node = trie_node(trie, id);
    node_id *bucket = trie_bucket(trie, node->parent, node->key);
    node->next_in_bucket = *bucket;
    *bucket = id;
}

static void make_buckets(struct trie *trie, size_t count)
{
    // Pages that it has already cost less to clear than new ones to fault in.
    trie->buckets = memory_require(reallocarray(trie->buckets, count, sizeof(node_id)));
    memset(trie->buckets, 0, count * sizeof(node_id));
    trie->bucket_mask = count - 1;
    for (node_id id = 1; id < trie->nodes.count; id++)
        put_in_bucket(trie, id);
}

void trie_init(struct trie *trie)
{
    enum { FIRST_BUCKETS = 16 };
    *trie = (struct trie){0};
    vector_push(&trie->nodes, (struct trie_node){0});
    make_buckets(trie, FIRST_BUCKETS);
}

void trie_clear(struct trie *trie)
{
    trie->nodes.count = 0;
    vector_extend(&trie->nodes, 1);
    memset(trie->buckets, 0, (trie->bucket_mask + 1) * sizeof(*trie->buckets));
}

void trie_fini(struct trie *trie)
{
    vector_fini(&trie->nodes);
    free(MOVE(trie->buckets));
}

node_id trie_add(struct trie *trie, node_id parent, uint32_t key)
{
    // A second node in a bucket costs a mispredicted branch, so they are kept sparse while they fit the cache.
    enum { SPARSE_LIMIT = 1 << 16, SPARSENESS = 8 };
    node_id child = (node_id)trie->nodes.count;
    bool is_sparse = trie->bucket_mask < SPARSE_LIMIT;
    if ((size_t)child * (is_sparse ? SPARSENESS : 1) > trie->bucket_mask)
        make_buckets(trie, (trie->bucket_mask + 1) * (is_sparse ? 4 : 2));
    struct trie_node *node = vector_reserve(&trie->nodes, 1), *above = trie_node(trie, parent);
    *node = (struct trie_node){.key = key, .depth = above->depth + 1, .parent = parent};
    trie->nodes.count++;
    *(above->last_child ? &trie_node(trie, above->last_child)->next_sibling : &above->first_child) = child;
    above->last_child = child;
    put_in_bucket(trie, child);
    return child;
}

node_id trie_next(const struct trie *trie, node_id top, node_id node, bool descends)
{
    if (descends && trie_node(trie, node)->first_child)
        return trie_node(trie, node)->first_child;
    while (node != top && !trie_node(trie, node)->next_sibling)
        node = trie_node(trie, node)->parent;
    return node == top ? TRIE_ROOT : trie_node(trie, node)->next_sibling;
}

void trie_path(const struct trie *trie, node_id node, node_vector *out)
{
    out->count = 0;
    vector_extend(out, trie_node(trie, node)->depth);
    for (size_t i = out->count; i--; node = trie_node(trie, node)->parent)
        out->items[i] = node;
}
