// Turns one thread's log into a call stream. An exit is matched to its entry by the stack pointer, and the runtime's
// marks say where control left calls in other ways.
#pragma once

#include "trace/clock.h"
#include "trace/image.h"

struct tracker {
    struct image *image;
    const struct trace_clock *clock;
    frame_vector frames; // the thread's own stack, and on top of that the running coroutine's
    struct address_range coroutine, signal_stack;
    uint64_t time;
    bool is_between_stacks, was_unwound;
    bool is_inheriting; // the frames are a parent's, and have not been passed on yet
};

// A copy of `parent`, which may be NULL.
void tracker_init(struct tracker *tracker, struct image *image, const struct trace_clock *clock,
                  const struct tracker *parent);
void tracker_fini(struct tracker *tracker);

// The log is in another processor's cache.
static inline void log_prefetch(const struct record *record)
{
    __builtin_prefetch((const void *)((uintptr_t)record + 2048));
}

static inline struct cursor log_data(const struct record *record, size_t size)
{
    const uint8_t *start = (const uint8_t *)(record - records_for(size));
    return (struct cursor){start, start + size};
}

// Takes the ordinary entries and exits that the records start with, and returns the first that it has left.
const struct record *tracker_add_plain(struct tracker *tracker, const struct record *record, const struct record *end,
                                       struct call_buffer *out);
// Whether the record may take up a coroutine, so that other threads must first have been read up to its time.
bool tracker_may_resume(const struct tracker *tracker, const struct record *record);
void tracker_add(struct tracker *tracker, const struct record *record, size_t data_size, struct call_buffer *out);
// Makes these the open calls, outermost first. Those that are new begin at `time`.
void tracker_adopt(struct tracker *tracker, const frame_vector *frames, uint64_t time, struct call_buffer *out);
// Ends all calls, no earlier than `time`.
void tracker_end(struct tracker *tracker, uint64_t time, enum call_kind kind, struct call_buffer *out);
