#include "formats/xray/ordered.h"

struct lane {
    struct xray_scanner scanner;
    size_t done; // of its batch
};

struct order {
    bool by_time, by_thread;
    VECTOR(struct lane) lanes;
    VECTOR(struct lane *) heap;
};

static void order_fini(struct order *order)
{
    vector_each (lane, &order->lanes)
        xray_scanner_fini(&lane->scanner);
    vector_fini(&order->lanes);
    vector_fini(&order->heap);
}
SCOPE_FINISHES(order)

static __uint128_t key_of(const struct order *order, const struct xray_record *record)
{
    return (__uint128_t)(order->by_time ? record->time : 0) << 64 | (order->by_thread ? record->tid : record->place);
}

static __uint128_t next_key(const struct order *order, size_t index)
{
    const struct lane *lane = index < order->heap.count ? order->heap.items[index] : NULL;
    return lane ? key_of(order, &lane->scanner.batch.records.items[lane->done]) : ~(__uint128_t)0;
}

static void sift_down(struct order *order, size_t index)
{
    for (size_t child; (child = 2 * index + 1) < order->heap.count; index = child) {
        child += next_key(order, child + 1) < next_key(order, child);
        if (next_key(order, index) <= next_key(order, child))
            return;
        struct lane *lane = order->heap.items[index];
        order->heap.items[index] = order->heap.items[child];
        order->heap.items[child] = lane;
    }
}

static struct error *is_in_order(const struct xray_log *log, const struct xray_thread *thread, bool *out)
{
    *out = !thread->span.lost;
    SCOPED(xray_scanner) struct xray_scanner scanner = xray_scanner_over(log, thread);
    for (uint64_t time = 0; *out && thread->has_events;) {
        TRY(xray_scanner_next(&scanner));
        if (!scanner.batch.records.count)
            break;
        vector_each (record, &scanner.batch.records) {
            *out &= record->time >= time;
            time = record->time;
        }
    }
    return NULL;
}

static int compare_records(const void *left, const void *right)
{
    const struct xray_record *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->place, b->place);
}

// Leaves all that is left of the thread in the scanner's batch.
static struct error *sort_whole(struct xray_scanner *scanner)
{
    SCOPED(xray_batch) struct xray_batch all = {0};
    do {
        TRY(xray_scanner_next(scanner));
        vector_each (record, &scanner->batch.records)
            xray_batch_add(&all, record, scanner->batch.notes.items);
    } while (scanner->batch.records.count);
    vector_sort(&all.records, compare_records);
    struct xray_batch spent = scanner->batch;
    scanner->batch = all;
    all = spent;
    return NULL;
}

static struct error *open_lanes(struct order *order, const struct xray_log *log)
{
    vector_each (thread, &log->survey.threads)
        vector_push(&order->lanes, (struct lane){xray_scanner_over(log, thread)});
    vector_each (lane, &order->lanes) {
        bool is_ready = true;
        if (order->by_time)
            TRY(is_in_order(log, lane->scanner.thread, &is_ready));
        TRY(is_ready ? xray_scanner_next(&lane->scanner) : sort_whole(&lane->scanner));
        if (lane->scanner.batch.records.count)
            vector_push(&order->heap, lane);
    }
    for (size_t i = order->heap.count; i--;)
        sift_down(order, i);
    return NULL;
}

struct error *xray_log_in_order(const struct xray_log *log, bool by_time, xray_record_consumer *consume, void *context)
{
    SCOPED(order) struct order order = {by_time, log->header.type == XRAY_FLIGHT_RECORDER && !log->is_yaml};
    TRY(open_lanes(&order, log));
    while (order.heap.count) {
        struct lane *lane = order.heap.items[0];
        const struct xray_batch *batch = &lane->scanner.batch;
        __uint128_t limit = MIN(next_key(&order, 1), next_key(&order, 2));
        size_t first = lane->done++;
        while (lane->done < batch->records.count && key_of(&order, &batch->records.items[lane->done]) < limit)
            lane->done++;
        if (!consume(context, batch->records.items + first, lane->done - first, batch->notes.items))
            break;
        if (lane->done == batch->records.count) {
            lane->done = 0;
            TRY(xray_scanner_next(&lane->scanner));
        }
        if (!batch->records.count)
            order.heap.items[0] = order.heap.items[--order.heap.count];
        sift_down(&order, 0);
    }
    return NULL;
}
