// The calling-context trie: a node for each distinct path of keys. It holds the shape only. Keep what you count in an
// array indexed by node id, as call_tree.h does.
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

// Ids are dense, and a node's is greater than its parent's.
typedef uint32_t node_id;

// The root is nobody's child or sibling, so its id also stands for none.
enum { TRIE_ROOT = 0 };

// Children are in the order in which they were added.
struct trie_node {
    uint32_t key, depth;
    node_id parent, first_child, last_child, next_sibling;
    node_id next_in_bucket;
};

struct trie {
    VECTOR(struct trie_node) nodes;
    node_id *buckets; // the first node of each
    size_t bucket_mask;
};

void trie_init(struct trie *trie);
// Leaves just the root, and keeps the memory.
void trie_clear(struct trie *trie);
void trie_fini(struct trie *trie);
SCOPE_FINISHES(trie)

static inline struct trie_node *trie_node(const struct trie *trie, node_id id)
{
    return &trie->nodes.items[id];
}

static inline uint64_t trie_edge(node_id parent, uint32_t key)
{
    return (uint64_t)parent << 32 | key;
}

// The parent is not hashed, so a walk through new ground touches the buckets in a few rising runs, which a large
// trie needs to stay in the cache.
static inline node_id *trie_bucket(const struct trie *trie, node_id parent, uint32_t key)
{
    return &trie->buckets[(parent + (key * 0x9e3779b97f4a7c15U >> 32)) & trie->bucket_mask];
}

// Zero if there is no such child. A bucket's ids fall, so those that are too old to be a child need not be fetched.
static inline node_id trie_find(const struct trie *trie, node_id parent, uint32_t key)
{
    for (node_id id = *trie_bucket(trie, parent, key); LIKELY(id > parent); id = trie_node(trie, id)->next_in_bucket)
        if (LIKELY(trie_node(trie, id)->key == key && trie_node(trie, id)->parent == parent))
            return id;
    return TRIE_ROOT;
}

// The child must not be there yet.
node_id trie_add(struct trie *trie, node_id parent, uint32_t key);

// Adds the child if it is not there.
static inline node_id trie_child(struct trie *trie, node_id parent, uint32_t key)
{
    node_id child = trie_find(trie, parent, key);
    return LIKELY(child) ? child : trie_add(trie, parent, key);
}

// The node after `node` in a walk of what lies below `top`, parents first; zero at the end. Start with `top`. The walk
// follows the links, so it needs no stack however deep the trie is. Unless it `descends`, it skips what is below
// `node`.
node_id trie_next(const struct trie *trie, node_id top, node_id node, bool descends);

typedef VECTOR(node_id) node_vector;

// Sets `out` to the nodes from a child of the root down to `node`.
void trie_path(const struct trie *trie, node_id node, node_vector *out);
