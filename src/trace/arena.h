// The recorder's side of the shared memory. The program can write anywhere in it, so nothing there is trusted.
#pragma once

#include "base/vector.h"
#include "runtime/protocol.h"
#include "trace/segment.h"

struct arena_owner {
    struct segment segment;
    struct arena *shared;
    size_t size;
    uint32_t slot_count, block_count;
    uint64_t arrivals;
    uint64_t known[SLOT_LIMIT / 64];
};

// A thread's log, as far as it has been read.
struct log_reader {
    struct slot *slot;
    uint32_t consumed, offset; // spans, and bytes of the next
};

MUST_CHECK struct error *arena_init(struct arena_owner *arena);
void arena_fini(struct arena_owner *arena);

typedef VECTOR(struct slot *) slot_vector;

// Adds the slots that have been taken since the last call, oldest first.
void arena_take_arrivals(struct arena_owner *arena, slot_vector *out);
// Its thread must have ended.
void arena_free_slot(struct arena_owner *arena, struct log_reader *log);

// What is ready to read in one piece; false if nothing is. Add the bytes that you have dealt with to `offset`.
bool arena_peek(struct arena_owner *arena, struct log_reader *log, const struct record **start,
                const struct record **end);
// Whether much of the log is unread.
bool arena_is_behind(const struct log_reader *log);
// Lets a thread go on that waits for room.
void arena_wake_writer(struct slot *slot);
void arena_answer(struct slot *slot, const union answer *answer);

// Sleeps until a thread rings after `doorbell` was read, a signal arrives, or the time is up.
void arena_sleep(struct arena_owner *arena, uint32_t doorbell, long nanoseconds);
