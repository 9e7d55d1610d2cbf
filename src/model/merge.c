#include "model/merge.h"

#include "model/repeats.h"

struct lane {
    uint64_t time; // of its next event; before it is opened, no later than that
    uint32_t task;
    struct call_source *source;
    struct call_batch rest;
};

struct merge {
    struct call_source source;
    struct query *query;
    bool folds;
    struct lane *lanes;
    VECTOR(struct lane *) heap;
};

static bool is_before(const struct lane *a, const struct lane *b)
{
    return a->time != b->time ? a->time < b->time : a->task < b->task;
}

// The earlier child of the lane at `index`; past the end if it has none.
static size_t first_child(const struct merge *merge, size_t index)
{
    size_t left = 2 * index + 1;
    return left + (left + 1 < merge->heap.count && is_before(merge->heap.items[left + 1], merge->heap.items[left]));
}

static void sift_down(struct merge *merge, size_t index)
{
    struct lane **heap = merge->heap.items, *lane = heap[index];
    for (size_t child; (child = first_child(merge, index)) < merge->heap.count && is_before(heap[child], lane);
         index = child)
        heap[index] = heap[child];
    heap[index] = lane;
}

// Brings the lane with the earliest event to the top, with that event read.
static struct error *settle(struct merge *merge)
{
    while (merge->heap.count) {
        struct lane *lane = merge->heap.items[0];
        if (!lane->source) {
            TRY(query_open_task(merge->query, lane->task, &lane->source));
            lane->source = merge->folds ? repeats_create(lane->source) : lane->source;
        }
        if (!lane->rest.count)
            TRY(lane->source->read(lane->source, &lane->rest));
        if (lane->rest.count) {
            lane->time = lane->rest.events->time;
        } else {
            call_source_destroy(MOVE(lane->source));
            merge->heap.items[0] = merge->heap.items[--merge->heap.count];
        }
        sift_down(merge, 0);
        if (merge->heap.items[0]->rest.count)
            break;
    }
    return NULL;
}

static struct error *read_merged(struct call_source *source, struct call_batch *out)
{
    struct merge *merge = (struct merge *)source;
    TRY(settle(merge));
    *out = (struct call_batch){0};
    if (!merge->heap.count)
        return NULL;
    struct lane *lane = merge->heap.items[0];
    uint64_t limit = merge->heap.count > 1 ? merge->heap.items[first_child(merge, 0)]->time : UINT64_MAX;
    *out = lane->rest;
    if (out->events[out->count - 1].time >= limit)
        for (out->count = 1; out->count < lane->rest.count && out->events[out->count].time < limit;)
            out->count++;
    lane->rest.events += out->count;
    lane->rest.count -= out->count;
    return NULL;
}

static void destroy_merged(struct call_source *source)
{
    struct merge *merge = (struct merge *)source;
    vector_each (lane, &merge->heap)
        call_source_destroy((*lane)->source);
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
    for (uint32_t task = 0; task < recording->tasks.count; task++) {
        merge->lanes[task] = (struct lane){.time = recording->tasks.items[task].start, .task = task};
        if (query_has_task(query, task))
            vector_push(&merge->heap, &merge->lanes[task]);
    }
    for (size_t i = merge->heap.count; i--;)
        sift_down(merge, i);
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
