// Folds whole stacks into a trie. Samples that follow each other share most of their callers, so only the part where a
// stack differs from the last is looked up.
#pragma once

#include "model/trie.h"

// All zeroes to start with. It serves one trie.
struct stack_finger {
    VECTOR(struct finger_step {
        uint32_t key;
        node_id node;
    })
    steps;
};

// The node of the path `keys`, outermost first; it is added if need be.
static inline node_id stack_finger_find(struct stack_finger *finger, struct trie *trie, const uint32_t *keys,
                                        size_t count)
{
    size_t level = 0, known = MIN(count, finger->steps.count);
    while (level < known && finger->steps.items[level].key == keys[level])
        level++;
    node_id node = level ? finger->steps.items[level - 1].node : TRIE_ROOT;
    if (level == count)
        return node;
    finger->steps.count = level;
    vector_reserve(&finger->steps, count - level);
    for (; level < count; level++) {
        node = trie_child(trie, node, keys[level]);
        finger->steps.items[level] = (struct finger_step){keys[level], node};
    }
    finger->steps.count = count;
    return node;
}
