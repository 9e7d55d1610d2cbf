#include "model/merge.h"

#include "model/repeats.h"

struct lane {
    struct call_source *source;
    struct call_batch rest;
};

// The time of a task's next event, or before it is opened one no later than that; and in the low bits the task.
typedef __uint128_t key;

enum { SPARE_KEYS = 3 };

#define NO_KEY (~(key)0)

struct merge {
    struct call_source source;
    struct query *query;
    bool folds;
    struct lane *lanes; // by task
    // A heap, with NO_KEY after its end. A finished task has that too, and so sinks to the bottom.
    key *heap;
    size_t count;
};

static key key_of(uint64_t time, uint32_t task)
{
    return (key)time << 64 | task;
}

static inline void sift_down(struct merge *merge, size_t index, key own)
{
    key *heap = merge->heap;
    for (size_t child; (child = 2 * index + 1) < merge->count; index = child) {
        child += heap[child + 1] < heap[child];
        if (own <= heap[child])
            break;
        heap[index] = heap[child];
    }
    heap[index] = own;
}

// Reads on in the task at the top of the heap, and gives it its new place.
static struct error *refill(struct merge *merge, uint32_t task)
{
    struct lane *lane = &merge->lanes[task];
    if (!lane->source) {
        TRY(query_open_task(merge->query, task, &lane->source));
        lane->source = merge->folds ? repeats_create(lane->source) : lane->source;
    }
    TRY(lane->source->read(lane->source, &lane->rest));
    if (!lane->rest.count)
        call_source_destroy(MOVE(lane->source));
    sift_down(merge, 0, lane->rest.count ? key_of(lane->rest.events->time, task) : NO_KEY);
    return NULL;
}

static struct error *read_merged(struct call_source *source, struct call_batch *out)
{
    struct merge *merge = (struct merge *)source;
    const key *heap = merge->heap;
    while (*heap != NO_KEY && UNLIKELY(!merge->lanes[(uint32_t)*heap].rest.count))
        TRY(refill(merge, (uint32_t)*heap));
    if (*heap == NO_KEY) {
        *out = (struct call_batch){0};
        return NULL;
    }
    uint32_t task = (uint32_t)*heap;
    struct call_batch *rest = &merge->lanes[task].rest;
    key limit = MIN(heap[1], heap[2]);
    size_t count = key_of(rest->events[rest->count - 1].time, task) < limit ? rest->count : 1;
    while (count < rest->count && key_of(rest->events[count].time, task) < limit)
        count++;
    *out = call_batch_take(rest, count);
    if (rest->count)
        sift_down(merge, 0, key_of(rest->events->time, task));
    return NULL;
}

static void destroy_merged(struct call_source *source)
{
    struct merge *merge = (struct merge *)source;
    for (size_t i = 0; i < merge->count; i++)
        if (merge->heap[i] != NO_KEY)
            call_source_destroy(merge->lanes[(uint32_t)merge->heap[i]].source);
    free(merge->heap);
    free(merge->lanes);
    free(merge);
}

static struct call_source *create(struct query *query, bool folds)
{
    const struct recording *recording = query->recording;
    size_t count = 0;
    for (uint32_t task = 0; task < recording->tasks.count; task++)
        count += query_has_task(query, task);
    if (count == 1)
        return folds ? repeats_create(query_open_in_turn(query)) : query_open_in_turn(query);
    struct merge *merge = NEW(struct merge);
    *merge = (struct merge){.source = {read_merged, destroy_merged},
                            .query = query,
                            .folds = folds,
                            .lanes = NEW_ARRAY(struct lane, recording->tasks.count),
                            .heap = NEW_ARRAY(key, count + SPARE_KEYS)};
    memset(merge->heap, UINT8_MAX, (count + SPARE_KEYS) * sizeof(key));
    for (uint32_t task = 0; task < recording->tasks.count; task++)
        if (query_has_task(query, task))
            merge->heap[merge->count++] = key_of(recording->tasks.items[task].start, task);
    for (size_t i = count; i--;)
        sift_down(merge, i, merge->heap[i]);
    return &merge->source;
}

struct call_source *merge_create(struct query *query)
{
    return create(query, false);
}

struct call_source *merge_create_folded(struct query *query)
{
    return create(query, true);
}
