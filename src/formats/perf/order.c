#include "formats/perf/order.h"

#include "base/heap.h"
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

static inline bool precedes(struct order_run a, struct order_run b)
{
    return a.time != b.time ? a.time < b.time : a.sequence < b.sequence;
}

static void close_run(struct perf_order *order)
{
    if (!order->open.end)
        return;
    heap_push(&order->heap, order->open, precedes);
    order->open = (struct order_run){0};
}

void perf_order_add(struct perf_order *order, const struct perf_record *record, bool copied)
{
    const uint8_t *bytes = copied ? copy(order, record) : record->bytes;
    if (UNLIKELY(bytes != order->open.end || record->time < order->open_time)) {
        close_run(order);
        order->open = (struct order_run){bytes, bytes, record->time, order->sequence++, copied ? order->filling : NULL};
        if (copied)
            order->filling->users++;
    }
    order->open.end += record->size;
    order->open_time = record->time;
    order->latest = MAX(order->latest, record->time);
}

// Fetches what lies some way ahead of a record: all of it after a short record, and the start of one as long.
// gcc takes a function that only prefetches for one with no effect, and drops its calls unless it has been inlined.
static inline __attribute__((always_inline)) void prefetch_after(const uint8_t *record, size_t size)
{
    enum { LINE = 64, LINES = 4, SHORT = 1024, DISTANCE = 2048, RECORDS_AHEAD = 4 };
    uintptr_t start = (uintptr_t)record + (size < SHORT ? DISTANCE : RECORDS_AHEAD * size);
    for (size_t line = 0; line < LINES; line++)
        __builtin_prefetch((const void *)(start + line * LINE));
}

void perf_order_extend(struct perf_order *order, struct cursor *in)
{
    const uint8_t *at = in->at;
    uint64_t time = order->open_time;
    if (at != order->open.end)
        return;
    while ((size_t)(in->end - at) >= RECORD_HEADER_SIZE) {
        struct perf_record record = perf_record_at(at);
        if (UNLIKELY(record.size < RECORD_HEADER_SIZE || record.size > (size_t)(in->end - at)))
            break;
        prefetch_after(at, record.size);
        perf_record_identify(&record, order->events);
        if (UNLIKELY(record.time < time || record.time == UINT64_MAX))
            break;
        time = record.time;
        at += record.size;
    }
    in->at = order->open.end = at;
    order->open_time = time;
    order->latest = MAX(order->latest, time);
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

// The latest time at which a record of the first run surely precedes all others.
static uint64_t lead_of_first(const struct perf_order *order)
{
    uint64_t lead = order->limit;
    for (size_t child = 1; child < MIN(order->heap.count, 3); child++)
        lead = MIN(lead, order->heap.items[child].time - 1);
    return lead;
}

size_t perf_order_next(struct perf_order *order, struct perf_record *out, size_t room, size_t size)
{
    if (UNLIKELY(order->spent))
        release(order, MOVE(order->spent));
    struct order_run *run = order->heap.items;
    size_t count = 0, taken = 0;
    while (order->heap.count && run->time <= order->limit && count < room && taken < size && !order->spent) {
        const uint8_t *at = run->at, *end = run->end;
        for (uint64_t lead = MAX(lead_of_first(order), run->time); at < end;) {
            struct perf_record record = perf_record_at(at);
            perf_record_identify(&record, order->events);
            if (at != run->at && (record.time > lead || count == room || taken >= size)) {
                run->time = record.time;
                break;
            }
            prefetch_after(at, record.size);
            out[count++] = (struct perf_record){at, record.size, record.type, record.event, record.misc, record.time};
            at += record.size;
            taken += record.size;
        }
        run->at = at;
        if (at == end) {
            order->spent = run->block;
            heap_drop_first(&order->heap, precedes);
        } else {
            heap_replace(&order->heap, 0, *run, precedes);
        }
    }
    return count;
}

size_t perf_order_span(const struct perf_order *order, const uint8_t *end)
{
    enum { RUNS_TO_SEE = 1024 }; // more mean a file with no rounds, whose first runs tell enough
    const uint8_t *start = order->open.end && !order->open.block ? order->open.at : end;
    for (size_t i = 0; i < MIN(order->heap.count, RUNS_TO_SEE); i++)
        start = order->heap.items[i].block ? start : MIN(start, order->heap.items[i].at);
    return (size_t)(end - start);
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
