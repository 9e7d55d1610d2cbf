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

// The log is in another processor's cache. gcc drops a call of a function that does no more than this.
static inline __attribute__((always_inline)) void log_prefetch(const struct record *record)
{
    __builtin_prefetch((const void *)((uintptr_t)record + 2048));
}

// What is left to read of a span.
struct log_run {
    const struct record *at, *end;
    size_t notes_end; // where a copy of it ends among the notes; zero until it has one
};

// A record and its data, taken out of the log.
struct logged {
    struct record record; // with a code of just its kind and value
    struct cursor data;
};

// Returns the next record, or NULL if this one runs past the end.
static inline const struct record *log_take(const struct log_run *run, struct logged *out)
{
    *out = (struct logged){*run->at};
    uint32_t code = out->record.code;
    out->record.code &= ~(RECORD_HAS_DATA | RECORD_NEEDS_WORK);
    if (!(code & RECORD_HAS_DATA))
        return run->at + 1;
    struct cursor rest = cursor_over(run->at + 1, (size_t)(run->end - run->at - 1) * RECORD_SIZE);
    out->data = cursor_take(&rest, cursor_u32(&rest));
    return rest.failed ? NULL : run->at + records_for(cursor_left(&out->data));
}

// Takes the ordinary entries and exits that the run starts with. All of one run must go to one buffer.
void tracker_add_plain(struct tracker *tracker, struct log_run *run, struct call_buffer *out);
// Whether the record may take up a coroutine, so that other threads must first have been read up to its time.
bool tracker_may_resume(const struct tracker *tracker, const struct record *record);
void tracker_add(struct tracker *tracker, const struct logged *logged, struct call_buffer *out);
// Makes these the open calls, outermost first. Those that are new begin at `time`.
void tracker_adopt(struct tracker *tracker, const frame_vector *frames, uint64_t time, struct call_buffer *out);
// Ends all calls, no earlier than `time`.
void tracker_end(struct tracker *tracker, uint64_t time, enum call_kind kind, struct call_buffer *out);
