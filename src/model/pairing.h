// Makes a task's call stream from another tool's entries and exits, which need not be balanced.
#pragma once

#include "model/recording.h"

#include <stddef.h>

enum { PAIRING_DEPTH_LIMIT = 1 << 27 };
// Stands on the stack for a call that has no events, since its entry was not seen.
enum { PAIRING_UNSEEN = FUNCTION_LIMIT };

// Set it up with pairing_init().
struct pairing {
    VECTOR(function_id) stack; // the first is an unseen one, for the task
    uint64_t time;             // of the last event
    uint64_t fault_count;
    struct call_buffer out;
    // That of a slice does not know which calls are open where it begins. It takes exits of those on trust.
    bool is_of_slice;
    VECTOR(function_id) trusted; // the functions of those exits
};

void pairing_init(struct pairing *pairing);
void pairing_fini(struct pairing *pairing);

static inline size_t pairing_depth(const struct pairing *pairing)
{
    return pairing->stack.count - 1;
}

// These act at the pairing's time. They return the event, for the caller to give it notes.
static inline struct call_event *pairing_enter(struct pairing *pairing, enum call_kind kind, function_id function)
{
    vector_push(&pairing->stack, function);
    return vector_push(&pairing->out.events, (struct call_event){pairing->time, call_code(kind, function), 0});
}

static inline struct call_event *pairing_leave(struct pairing *pairing, enum call_kind kind)
{
    pairing->stack.count--;
    return vector_push(&pairing->out.events, (struct call_event){pairing->time, kind, 0});
}

// Ends calls until only `depth` are open.
void pairing_unwind(struct pairing *pairing, size_t depth, enum call_kind kind);
// Adds unseen calls until `depth` are open.
void pairing_skip_to(struct pairing *pairing, size_t depth);
// How many calls are open up to and including the innermost of `function`; zero if it has none.
size_t pairing_find(const struct pairing *pairing, function_id function);

// ---- Slices ----

// Empties it for a slice whose events are no earlier than `time`.
void pairing_begin_slice(struct pairing *part, uint64_t time);
// Ends all of the slice's own calls, and then one that began before it.
struct call_event *pairing_leave_on_trust(struct pairing *part, function_id function);
struct call_piece pairing_piece(const struct pairing *part, uint32_t task);
// Carries the pairing on past the slice. False, and nothing done, if its trust was misplaced.
bool pairing_join(struct pairing *pairing, const struct pairing *part);
// Leaves the part with the slice's final events. Unless the slice is joined, `redo` pairs it again with `pairing`.
MUST_CHECK struct error *pairing_finish_slice(struct pairing *pairing, struct pairing *part, bool is_joined,
                                              bool is_last, struct error *(*redo)(void *context), void *context);
// What a slice's decoder gives up with, at a record that it cannot judge without what came before.
struct error *pairing_needs_past(void);

// ---- Faults ----

// What all of a recording's pairings share. Set the first two, and leave the rest zero. One thread at a time.
struct pairing_faults {
    struct recording *recording;
    bool keeps_going;
    VECTOR(uint64_t) reported; // by task: how many of its faults have been told of, in any pass
    uint64_t count;
};

void pairing_faults_fini(struct pairing_faults *faults);

// A record that does not fit.
struct pairing_fault {
    uint32_t task;
    const char *place, *details;
    function_id function;
    bool is_entry;
    bool is_early; // else it is an exit that has no entry
};

// The error that names the record and the open calls. If the user asked to keep going, a warning in its place.
MUST_CHECK struct error *pairing_report(struct pairing *pairing, struct pairing_faults *faults,
                                        const struct pairing_fault *fault);

// The quick way for events that need no more than a push or a pop. It has no branch on which of the two an event is,
// since the processor could not predict that. Keep it in a local variable between begin and end.
struct pairing_run {
    function_id *top;
    struct call_event *out;
    uint64_t time;
};

// For at most `count` events.
static inline struct pairing_run pairing_run_begin(struct pairing *pairing, size_t count)
{
    return (struct pairing_run){vector_reserve(&pairing->stack, count + 1) - 1,
                                vector_reserve(&pairing->out.events, count), pairing->time};
}

// False, and nothing done, for an exit of other than the innermost call, or if time runs backward.
static inline bool pairing_run_step(struct pairing_run *run, uint32_t is_entry, function_id function, uint64_t time)
{
    if (UNLIKELY(((*run->top ^ function) & (is_entry - 1)) != 0) || UNLIKELY(time < run->time))
        return false;
    run->top[1] = function;
    run->top += (ptrdiff_t)is_entry * 2 - 1;
    run->time = time;
    *run->out++ = (struct call_event){time, call_code(CALL_ENTER, function) & -is_entry, 0};
    return true;
}

static inline void pairing_run_end(struct pairing *pairing, struct pairing_run run)
{
    pairing->stack.count = (size_t)(run.top - pairing->stack.items) + 1;
    pairing->out.events.count = (size_t)(run.out - pairing->out.events.items);
    pairing->time = run.time;
}
