#include "formats/xray/ordered.h"

#include "base/heap.h"

struct lane {
    struct xray_scanner scanner;
    size_t done; // of its batch
};

// A lane, and where its next record comes.
struct head {
    __uint128_t key;
    struct lane *lane;
};

struct order {
    bool by_time, by_thread;
    VECTOR(struct lane) lanes;
    VECTOR(struct head) heap;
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

static struct head head_of(const struct order *order, struct lane *lane)
{
    return (struct head){key_of(order, &lane->scanner.batch.records.items[lane->done]), lane};
}

static bool is_before(struct head a, struct head b)
{
    return a.key < b.key;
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
            heap_push(&order->heap, head_of(order, lane), is_before);
    }
    return NULL;
}

struct error *xray_log_in_order(const struct xray_log *log, bool by_time, xray_record_consumer *consume, void *context)
{
    SCOPED(order) struct order order = {by_time, log->header.type == XRAY_FLIGHT_RECORDER && !log->is_yaml};
    TRY(open_lanes(&order, log));
    while (order.heap.count) {
        struct lane *lane = order.heap.items->lane;
        const struct xray_batch *batch = &lane->scanner.batch;
        const struct head *second = heap_second(&order.heap, is_before);
        __uint128_t limit = second ? second->key : ~(__uint128_t)0;
        size_t first = lane->done++;
        while (lane->done < batch->records.count && key_of(&order, &batch->records.items[lane->done]) < limit)
            lane->done++;
        if (!consume(context, batch->records.items + first, lane->done - first, batch->notes.items))
            break;
        if (lane->done == batch->records.count) {
            lane->done = 0;
            TRY(xray_scanner_next(&lane->scanner));
        }
        if (batch->records.count)
            heap_replace(&order.heap, 0, head_of(&order, lane), is_before);
        else
            heap_drop_first(&order.heap, is_before);
    }
    return NULL;
}
