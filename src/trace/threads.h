// Follows the traced threads: reads their logs in an order that respects forks, execs and coroutines that move between
// threads, answers their questions, and notices their ends.
#pragma once

#include "trace/attachment.h"
#include "trace/launcher.h"
#include "trace/switches.h"
#include "trace/tracker.h"

struct exec_in_flight {
    int32_t pid;
    int descriptor; // a pidfd
};

// All zeroes but the first part to start with.
struct threads {
    struct arena_owner *arena;
    struct planner *planner;
    struct launcher *launcher;
    struct sink *sink;
    struct trace_clock *clock;
    const struct attachment *attachment; // may be NULL
    const uint32_t *signal_actions;      // by signal

    VECTOR(struct followed *) running;
    slot_vector arrived; // and not yet started
    VECTOR(struct fork_state) forks;
    VECTOR(struct exec_in_flight) execs;
    struct call_buffer calls;
    struct stack_walker walker;
    level_vector levels;
    frame_vector frames;
    uint64_t known_until;      // every thread that logged before this time has arrived
    uint64_t first_seen_at;    // zero until a thread has been
    struct switches *switches; // may be NULL
};

void threads_fini(struct threads *threads);

// Reads what has been logged up to now. Returns false if some of that has to wait for the next call.
bool threads_read(struct threads *threads);
// Ends the threads that have died.
void threads_sweep(struct threads *threads);
// Whether a process is between two programs, and so has let go of the arena for now.
bool threads_await_exec(struct threads *threads);
void threads_end_all(struct threads *threads);
