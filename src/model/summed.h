// What a summary knows of all the calls of one path. In its call stream each path is one call, which lasts as long as
// all of them together and ends in a CALL_SUMMED with these figures as a note.
#pragma once

#include "model/calls.h"
#include "model/figures.h"

// Durations are counted in buckets: 64 to each power of two, so the middle of one is within 0.8% of all that it holds.
enum { SUMMED_STEP_BITS = 6, SUMMED_BUCKET_BITS = 12 };

// Calls that returned, and calls that were still running when their task or the recording ended.
enum summed_series { SERIES_ENDED, SERIES_UNENDED, SERIES_COUNT };

struct summed {
    uint64_t calls; // that were seen to begin
    struct call_figures figures;
    struct spread totals[SERIES_COUNT], selves;
};

struct summed_bucket {
    uint32_t series, bucket;
    uint64_t count;
};

// The buckets are in rising order. Returns the event's `note`.
uint32_t summed_write(byte_vector *notes, const struct summed *summed, const struct summed_bucket *buckets,
                      size_t count);
// `buckets` is for summed_next().
struct summed summed_read(const struct call_event *exit, const uint8_t *notes, struct cursor *buckets);

// Calls that took about the same time. All zeroes to start with.
struct summed_run {
    struct summed_bucket at;
    uint64_t duration;
};

// False at the end.
bool summed_next(const struct summed *summed, struct cursor *buckets, struct summed_run *run);
