#include "formats/perf/order.h"

#include "base/memory.h"

enum { BLOCK_SIZE = 1 << 20 };

struct order_block {
    size_t used, users; // its runs, and the queue while it fills the block
    uint8_t bytes[BLOCK_SIZE];
};

static void release(struct perf_order *order, struct order_block *block)
{
    if (block && !--block->users) {
        order->copied_size -= BLOCK_SIZE;
        free(block);
    }
}

static const uint8_t *copy(struct perf_order *order, const struct perf_record *record)
{
    if (!order->filling || record->size > BLOCK_SIZE - order->filling->used) {
        release(order, order->filling);
        order->filling = memory_require(malloc(sizeof(struct order_block)));
        order->filling->used = 0;
        order->filling->users = 1;
        order->copied_size += BLOCK_SIZE;
    }
    uint8_t *place = order->filling->bytes + order->filling->used;
    order->filling->used += record->size;
    return memcpy(place, record->bytes, record->size);
}

static inline bool precedes(const struct order_run *a, const struct order_run *b)
{
    return a->first.time != b->first.time ? a->first.time < b->first.time : a->sequence < b->sequence;
}

static inline void swap(struct order_run *a, struct order_run *b)
{
    struct order_run held = *a;
    *a = *b;
    *b = held;
}

static void close_run(struct perf_order *order)
{
    if (!order->open.end)
        return;
    vector_push(&order->heap, order->open);
    struct order_run *runs = order->heap.items;
    for (size_t at = order->heap.count - 1; at && precedes(&runs[at], &runs[(at - 1) / 2]); at = (at - 1) / 2)
        swap(&runs[at], &runs[(at - 1) / 2]);
    order->open = (struct order_run){0};
}

static inline void sift_down(struct perf_order *order)
{
    struct order_run *runs = order->heap.items;
    for (size_t at = 0, child; (child = 2 * at + 1) < order->heap.count; at = child) {
        child += child + 1 < order->heap.count && precedes(&runs[child + 1], &runs[child]);
        if (!precedes(&runs[child], &runs[at]))
            break;
        swap(&runs[child], &runs[at]);
    }
}

void perf_order_add(struct perf_order *order, const struct perf_record *record, bool copied)
{
    const uint8_t *bytes = copied ? copy(order, record) : record->bytes;
    if (UNLIKELY(bytes != order->open.end || record->time < order->open_time)) {
        close_run(order);
        order->open = (struct order_run){*record, bytes, order->sequence++, copied ? order->filling : NULL};
        order->open.first.bytes = bytes;
        if (copied)
            order->filling->users++;
    }
    order->open.end += record->size;
    order->open_time = record->time;
    order->latest = MAX(order->latest, record->time);
}

void perf_order_end_round(struct perf_order *order)
{
    close_run(order);
    order->limit = order->latest_at_round;
    order->latest_at_round = order->latest;
}

void perf_order_end(struct perf_order *order)
{
    close_run(order);
    order->limit = UINT64_MAX;
}

bool perf_order_next(struct perf_order *order, struct perf_record *out)
{
    if (UNLIKELY(order->spent))
        release(order, MOVE(order->spent));
    struct order_run *run = order->heap.items;
    if (!order->heap.count || run->first.time > order->limit)
        return false;
    *out = run->first;
    const uint8_t *next = out->bytes + out->size;
    if (LIKELY(next < run->end)) {
        run->first = perf_record_at(next);
        perf_record_identify(&run->first, order->events);
        perf_record_prefetch(&run->first, 4);
    } else {
        order->spent = run->block;
        *run = order->heap.items[--order->heap.count];
    }
    sift_down(order);
    return true;
}

void perf_order_fini(struct perf_order *order)
{
    close_run(order);
    vector_each (run, &order->heap)
        release(order, run->block);
    release(order, order->spent);
    release(order, order->filling);
    vector_fini(&order->heap);
    *order = (struct perf_order){.events = order->events};
}
