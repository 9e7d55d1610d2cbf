#include "model/merge.h"

#include "base/heap.h"
#include "model/repeats.h"

struct lane {
    struct call_source *source;
    struct call_batch rest;
};

// The time of a task's next event, or before it is opened one no later than that; and in the low bits the task.
typedef __uint128_t key;

struct merge {
    struct call_source source;
    struct query *query;
    bool folds;
    struct lane *lanes; // by task
    VECTOR(key) heap;   // of the tasks that have not ended
};

static key key_of(uint64_t time, uint32_t task)
{
    return (key)time << 64 | task;
}

static bool is_before(key a, key b)
{
    return a < b;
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
    if (lane->rest.count) {
        heap_replace(&merge->heap, 0, key_of(lane->rest.events->time, task), is_before);
    } else {
        call_source_destroy(MOVE(lane->source));
        heap_drop_first(&merge->heap, is_before);
    }
    return NULL;
}

static struct error *read_merged(struct call_source *source, struct call_batch *out)
{
    struct merge *merge = (struct merge *)source;
    const key *heap = merge->heap.items;
    while (merge->heap.count && UNLIKELY(!merge->lanes[(uint32_t)*heap].rest.count))
        TRY(refill(merge, (uint32_t)*heap));
    if (!merge->heap.count) {
        *out = (struct call_batch){0};
        return NULL;
    }
    uint32_t task = (uint32_t)*heap;
    struct call_batch *rest = &merge->lanes[task].rest;
    const key *second = heap_second(&merge->heap, is_before);
    key limit = second ? *second : ~(key)0;
    size_t count = key_of(rest->events[rest->count - 1].time, task) < limit ? rest->count : 1;
    while (count < rest->count && key_of(rest->events[count].time, task) < limit)
        count++;
    *out = call_batch_take(rest, count);
    if (rest->count)
        heap_replace(&merge->heap, 0, key_of(rest->events->time, task), is_before);
    return NULL;
}

static void destroy_merged(struct call_source *source)
{
    struct merge *merge = (struct merge *)source;
    vector_each (open, &merge->heap)
        call_source_destroy(merge->lanes[(uint32_t)*open].source);
    vector_fini(&merge->heap);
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
                            .lanes = NEW_ARRAY(struct lane, recording->tasks.count)};
    for (uint32_t task = 0; task < recording->tasks.count; task++)
        if (query_has_task(query, task))
            heap_push(&merge->heap, key_of(recording->tasks.items[task].start, task), is_before);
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

struct error *merge_by_time_until(struct query *query, call_consumer *consume, void *context, const int *failure)
{
    SCOPED(call_source) struct call_source *source = merge_create(query);
    for (struct call_batch batch; !*failure; consume(context, batch)) {
        TRY(source->read(source, &batch));
        if (!batch.count)
            break;
    }
    return NULL;
}
