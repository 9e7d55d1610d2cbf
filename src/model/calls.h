// The call stream: what every reader of traces produces and every view of them consumes.
//
// A stream belongs to one task. Its times never fall, and by its end every entry has had its exit.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

typedef uint32_t function_id;

// Entries are odd. The numbers are part of the file format.
enum call_kind {
    CALL_EXIT = 0,
    CALL_ENTER = 1,
    CALL_INFERRED = 2,   // an exit that was not seen: it was no later than this
    CALL_INHERITED = 3,  // the call began earlier: before a fork, or before the part that is looked at
    CALL_SUSPENDED = 4,  // its coroutine gave up the thread
    CALL_RESUMED = 5,    // and got one again
    CALL_CUT = 6,        // the call goes on past the part that is looked at, or its program was replaced
    CALL_UNFINISHED = 8, // still running when its task or the recording ended
    CALL_SAMPLED = 10,   // no call, but a path of samples: see sample_calls.h
    CALL_SUMMED = 12,    // all the calls of a path: see summed.h
};

enum { CALL_KIND_BITS = 4, FUNCTION_LIMIT = (1 << 24) - 1 };
// The bits of a code that a plain entry or exit lacks.
enum { CALL_UNUSUAL = (1 << CALL_KIND_BITS) - 1 - CALL_ENTER };

struct call_event {
    uint64_t time;
    uint32_t code; // see call_code(); exits name no function
    uint32_t note; // where its notes are in the batch's; zero if it has none
};

static inline uint32_t call_code(enum call_kind kind, function_id function)
{
    return function << CALL_KIND_BITS | kind;
}

static inline enum call_kind call_kind(uint32_t code)
{
    return code & ((1 << CALL_KIND_BITS) - 1);
}

static inline function_id call_function(uint32_t code)
{
    return code >> CALL_KIND_BITS;
}

static inline bool call_is_entry(uint32_t code)
{
    return code & 1;
}

// Consecutive events of one task. Valid until its source is used again.
struct call_batch {
    const struct call_event *events;
    size_t count;
    const uint8_t *notes;
    uint32_t task;
};

// So many events, and what is made of them, stay in the processor's first cache.
enum { CALL_BATCH_SIZE = 1024 };

// Splits off the first events.
static inline struct call_batch call_batch_take(struct call_batch *batch, size_t most)
{
    struct call_batch first = {batch->events, MIN(batch->count, most), batch->notes, batch->task};
    batch->events += first.count;
    batch->count -= first.count;
    return first;
}

typedef void call_consumer(void *context, struct call_batch batch);

struct call_source {
    // A batch of no events means the end.
    struct error *(*read)(struct call_source *source, struct call_batch *out);
    void (*destroy)(struct call_source *source);
    // Both are NULL unless it can go back to a mark that it gave between two batches, with `depth` calls open.
    uint64_t (*tell)(struct call_source *source);
    struct error *(*seek)(struct call_source *source, uint64_t mark, uint32_t depth);
    const struct call_slicing *slicing; // NULL unless it can also be read that way
    bool may_skip_values;               // its user sets this if it has no use for NOTE_VALUES
};

// A slice as it was decoded.
struct call_piece {
    struct call_batch batch;
    size_t closed, opened; // how many calls it ends that began before it, and how many of its own it leaves open
};

// Reads a source in slices, several at once, in place of read(). A slice is decoded by a part, which does not know
// what came before it, and is then joined to that. Parts serve any source of the recording, again and again.
struct call_slicing {
    struct call_source *(*create_part)(struct call_source *source);
    // In turn. Gives the part the next slice, and returns whether there is more.
    bool (*cut)(struct call_source *source, struct call_source *part);
    // At any time. The batch is the part's until its next cut. An error waits for the join.
    struct call_piece (*decode)(struct call_source *part);
    // In turn, but perhaps during a cut. If the batch does not stand as it was decoded, this replaces it and sets
    // `*is_replaced`; with an error, the events that came before it. After the last slice no call is open.
    struct error *(*join)(struct call_source *source, struct call_source *part, struct call_batch *batch,
                          bool *is_replaced);
};

static inline void call_source_destroy(struct call_source *source)
{
    if (source)
        source->destroy(source);
}
SCOPE_DESTROYS(call_source)

// Where a batch is made. All zeroes is empty.
struct call_buffer {
    VECTOR(struct call_event) events;
    byte_vector notes;
};

static inline void call_buffer_clear(struct call_buffer *buffer)
{
    buffer->events.count = buffer->notes.count = 0;
}

static inline struct call_batch call_buffer_batch(const struct call_buffer *buffer, uint32_t task)
{
    return (struct call_batch){buffer->events.items, buffer->events.count, buffer->notes.items, task};
}

// `notes` are those that `event` refers to.
void call_buffer_add(struct call_buffer *buffer, struct call_event event, const uint8_t *notes);
void call_buffer_append(struct call_buffer *buffer, struct call_batch batch);
void call_buffer_fini(struct call_buffer *buffer);
SCOPE_FINISHES(call_buffer)

// ---- Notes: what only some events have ----

// The numbers are part of the file format.
enum note_tag {
    NOTE_EARLIER = 1,   // eight bytes: how long an inherited or resumed call had already run
    NOTE_VALUES = 2,    // arguments, or a return value: see values.h
    NOTE_COLOR = 3,     // one byte: enum color
    NOTE_BACKTRACE = 4, // the callers' ids, outermost first, four bytes each
    NOTE_CALLSITE = 5,  // text: the source line that made the call
    NOTE_SUMMED = 8,    // see summed.h
    NOTE_COMMENT = 31,  // text: a reading that was taken just before
    NOTE_SAMPLES = 32,  // eight bytes: how many samples have the path, or one that goes on from it
    NOTE_REPEATS = 33,  // eight bytes: how many calls this one stands for; see repeats.h
    NOTE_RUN_TIME = 34, // eight bytes: how long they took together
    NOTE_CPU = 6,       // two bytes: the processor that it ran on
    NOTE_PAYLOAD = 7,   // the data of an XRay event, which is no call
};

// All of an event's notes: each is a tag byte and sized bytes.
static inline struct cursor notes_of(const uint8_t *notes, uint32_t note)
{
    uint32_t size = 0;
    if (!note)
        return cursor_over(NULL, 0);
    memcpy(&size, notes + note - sizeof(size), sizeof(size));
    return cursor_over(notes + note, size);
}

// The cursor has failed if there is no such note.
static inline struct cursor notes_find(struct cursor notes, enum note_tag tag)
{
    while (cursor_left(&notes)) {
        uint8_t own = cursor_u8(&notes);
        struct cursor content = cursor_sized(&notes);
        if (own == tag)
            return content;
    }
    cursor_fail(&notes);
    return notes;
}

uint64_t notes_earlier_time(struct cursor notes);
// These return the event's `note`. To add to an event's notes, they must be the last in `store`.
uint32_t notes_copy(byte_vector *store, struct cursor notes);
uint32_t notes_add(byte_vector *store, uint32_t note, enum note_tag tag, const void *bytes, size_t size);

// The quick way to give an event one note of under 128 bytes: write them where the first says, and then commit them.
enum { SHORT_NOTE_HEAD = sizeof(uint32_t) + 2 };

static inline uint8_t *notes_reserve_short(byte_vector *store, size_t room)
{
    return vector_reserve(store, SHORT_NOTE_HEAD + room) + SHORT_NOTE_HEAD;
}

static inline uint32_t notes_commit_short(byte_vector *store, enum note_tag tag, size_t size)
{
    size_t start = store->count;
    uint8_t *at = mempcpy(store->items + start, &(uint32_t){(uint32_t)size + 2}, sizeof(uint32_t));
    at[0] = (uint8_t)tag;
    at[1] = (uint8_t)size;
    store->count = start + SHORT_NOTE_HEAD + size;
    return (uint32_t)(start + sizeof(uint32_t));
}

// Removes an event's notes, which are the last in `store`.
static inline void notes_drop(byte_vector *store, uint32_t note)
{
    if (note)
        store->count = note - sizeof(uint32_t);
}
