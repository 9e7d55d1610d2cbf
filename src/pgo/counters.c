#include "pgo/counters.h"

void counters_init(struct counters *counters)
{
    *counters = (struct counters){0};
    trie_init(&counters->contexts);
}

void counters_fini(struct counters *counters)
{
    trie_fini(&counters->contexts);
    vector_fini(&counters->spans);
    map_fini(&counters->inlined);
    map_fini(&counters->span_ids);
    map_fini(&counters->ranges);
    map_fini(&counters->branches);
}

node_id counters_context(struct counters *counters, const id_vector *keys)
{
    node_id context = TRIE_ROOT;
    vector_each (key, keys)
        context = trie_child(&counters->contexts, context, *key);
    return context;
}

void counters_keys(const struct counters *counters, node_id context, id_vector *out)
{
    const struct trie *trie = &counters->contexts;
    out->count = 0;
    vector_extend(out, trie_node(trie, context)->depth);
    for (size_t i = out->count; i--; context = trie_node(trie, context)->parent)
        out->items[i] = trie_node(trie, context)->key;
}

struct count_groups counters_group(const struct counters *counters, const struct trie *contexts, struct map *counts)
{
    size_t context_count = contexts->nodes.count;
    struct count_groups groups = {NEW_ARRAY(struct span_count, counts->count + 1),
                                  NEW_ARRAY(size_t, context_count + 1)};
    // Each entry of `ends` starts as its group's beginning, and is the end once the group is filled.
    map_each (entry, counts)
        groups.ends[(entry->key >> 32) + 1]++;
    for (size_t context = 1; context < context_count; context++)
        groups.ends[context] += groups.ends[context - 1];
    map_each (entry, counts)
        groups.counts[groups.ends[entry->key >> 32]++] =
            (struct span_count){counters->spans.items[(span_id)entry->key], entry->value};
    map_fini(counts);
    return groups;
}

void count_groups_fini(struct count_groups *groups)
{
    free(groups->counts);
    free(groups->ends);
}
