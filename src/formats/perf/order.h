// Puts records in order of time. They come as sorted stretches, one from each processor's ring, so the queue holds
// stretches and merges them: its size does not follow the number of records.
#pragma once

#include "formats/perf/records.h"

struct order_block;

struct order_run {
    const uint8_t *at, *end;
    uint64_t time;             // of the record that it is at
    uint64_t sequence;         // keeps equal times in the order of their arrival
    struct order_block *block; // that holds it, if it is a copy
};

// All zeroes but `events` is empty.
struct perf_order {
    const struct perf_events *events;
    // The rest is private.
    size_t copied_size;
    VECTOR(struct order_run) heap;
    struct order_run open;
    uint64_t open_time; // of the open run's last record
    uint64_t sequence, latest, latest_at_round, limit;
    struct order_block *filling, *spent;
};

// The record has been identified. Unless it is `copied`, its bytes must stay until it comes out again.
void perf_order_add(struct perf_order *order, const struct perf_record *record, bool copied);
// The quick way for most records: adds those from `in` on that go on with the last one, which was not copied.
void perf_order_extend(struct perf_order *order, struct cursor *in);
// Every ring has been emptied once more: what is no later than the previous round's latest record can come out.
void perf_order_end_round(struct perf_order *order);
// Nothing more will be added: everything can come out.
void perf_order_end(struct perf_order *order);
// Gives at most `room` records, and fewer once they have `size` bytes; none if no record can come out yet. The bytes of
// copies are valid until the next call.
size_t perf_order_next(struct perf_order *order, struct perf_record *out, size_t room, size_t size);
// Of its copies and its runs.
static inline size_t perf_order_size(const struct perf_order *order)
{
    return order->copied_size + order->heap.count * 2 * sizeof(struct order_run);
}

// How far before `end` the records that are no copies begin.
size_t perf_order_span(const struct perf_order *order, const uint8_t *end);
void perf_order_fini(struct perf_order *order);
