// How often each straight range of code ran and each branch was taken, under each calling context.
#pragma once

#include "model/trie.h"
#include "pgo/frames.h"
#include "pgo/image.h"

// The first and last instruction of a range, or the two ends of a branch.
struct span {
    spot from, to;
};

typedef uint32_t span_id;

struct counters {
    bool has_contexts;
    // With probes the keys are the spots of calls. Otherwise they are frames, and the last one is the function that
    // the counts are in. The root is the context of counts that have none.
    struct trie contexts;
    struct map inlined; // the contexts whose last frame was inlined in the one before
    VECTOR(struct span) spans;
    struct map span_ids;
    struct map ranges, branches; // counts, by counter_key()
};

void counters_init(struct counters *counters);
void counters_fini(struct counters *counters);
SCOPE_FINISHES(counters)

static inline span_id counters_span(struct counters *counters, spot from, spot to)
{
    uint64_t *id = map_put(&counters->span_ids, (uint64_t)from << 32 | to);
    if (UNLIKELY(!*id)) {
        vector_push(&counters->spans, (struct span){from, to});
        *id = counters->spans.count;
    }
    return (span_id)(*id - 1);
}

static inline uint64_t counter_key(node_id context, span_id span)
{
    return (uint64_t)context << 32 | span;
}

// `count` must not be zero.
static inline void counter_add(struct map *counts, node_id context, span_id span, uint64_t count)
{
    count_add(map_put(counts, counter_key(context, span)), count);
}

node_id counters_context(struct counters *counters, const id_vector *keys);
// Sets `out` to the context's keys.
void counters_keys(const struct counters *counters, node_id context, id_vector *out);

struct span_count {
    struct span span;
    uint64_t count;
};

// The ranges or the branches, context by context.
struct count_groups {
    struct span_count *counts;
    size_t *ends; // by context
};

// Empties `counts`, whose keys name nodes of `contexts`.
struct count_groups counters_group(const struct counters *counters, const struct trie *contexts, struct map *counts);
void count_groups_fini(struct count_groups *groups);
SCOPE_FINISHES(count_groups)

static inline struct span_count *groups_begin(const struct count_groups *groups, node_id context)
{
    return groups->counts + (context ? groups->ends[context - 1] : 0);
}

static inline size_t groups_size(const struct count_groups *groups, node_id context)
{
    return (size_t)(groups->counts + groups->ends[context] - groups_begin(groups, context));
}

#define groups_each(item, groups, context)                              \
    for (const struct span_count *item = groups_begin(groups, context); \
         item < (groups)->counts + (groups)->ends[context]; item++)
