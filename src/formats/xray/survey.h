// What a first pass over a log finds: its threads, where their records lie, and its functions.
#pragma once

#include "base/map.h"
#include "formats/xray/records.h"

// A part of the file that has records of a thread. In a basic log it may have those of others too.
struct xray_extent {
    uint64_t offset, end;
    // A flight recorder's state at `offset`, and the wall clock when it began the buffer.
    uint64_t time, microseconds;
    uint32_t pid;
    uint16_t cpu;
};

// The times of some consecutive entries and exits of a thread.
struct xray_span {
    bool has_any;
    uint64_t first, last;
    uint64_t lost; // the sum of the steps backward
};

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline void xray_span_add(struct xray_span *span, uint64_t time)
{
    if (UNLIKELY(!span->has_any))
        *span = (struct xray_span){true, time};
    else if (UNLIKELY(time < span->last))
        span->lost = saturating_add(span->lost, span->last - time);
    span->last = time;
}

void xray_span_append(struct xray_span *span, struct xray_span later);

struct xray_thread {
    uint32_t tid, pid;
    struct xray_span span;
    bool has_events; // which the span leaves out
    VECTOR(struct xray_extent) extents;
};

// All zeroes is empty.
struct xray_survey {
    VECTOR(struct xray_thread) threads;
    struct map thread_numbers; // by tid, plus one
    struct map functions;      // by id, as unsigned: one more than the most arguments that it had
    byte_vector low_functions; // the same for low ids, quicker to ask
};

void xray_survey_forget_threads(struct xray_survey *survey);
void xray_survey_fini(struct xray_survey *survey);
SCOPE_FINISHES(xray_survey)

// Adds the thread if it is new. The pointer holds until the next call.
struct xray_thread *xray_survey_thread(struct xray_survey *survey, uint32_t tid, uint32_t pid);
void xray_survey_add_function(struct xray_survey *survey, uint32_t function, size_t argument_count);

static inline void xray_survey_see_function(struct xray_survey *survey, int32_t function, size_t argument_count)
{
    uint32_t id = (uint32_t)function;
    if (UNLIKELY(id >= survey->low_functions.count || survey->low_functions.items[id] <= argument_count))
        xray_survey_add_function(survey, id, argument_count);
}

// Takes note of consecutive records of `thread`, whose times go to `span`.
void xray_survey_see(struct xray_survey *survey, struct xray_thread *thread, const struct xray_batch *batch,
                     struct xray_span *span);
