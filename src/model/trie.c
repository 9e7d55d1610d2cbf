#include "model/trie.h"

void trie_init(struct trie *trie)
{
    *trie = (struct trie){0};
    vector_push(&trie->nodes, (struct trie_node){0});
    map_grow(&trie->children);
}

void trie_fini(struct trie *trie)
{
    vector_fini(&trie->nodes);
    map_fini(&trie->children);
}

node_id trie_add(struct trie *trie, node_id parent, uint32_t key)
{
    map_keep_sparse(&trie->children);
    node_id child = (node_id)trie->nodes.count;
    vector_push(&trie->nodes,
                (struct trie_node){.key = key, .depth = trie_node(trie, parent)->depth + 1, .parent = parent});
    struct trie_node *above = trie_node(trie, parent);
    *(above->last_child ? &trie_node(trie, above->last_child)->next_sibling : &above->first_child) = child;
    above->last_child = child;
    *map_put(&trie->children, trie_edge(parent, key)) = child;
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
