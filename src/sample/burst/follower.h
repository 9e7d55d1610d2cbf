// Records taken branches without hardware for it. At each tick of a thread's clock, the thread is stopped and sent
// through copies of its own code that log each branch, for a short burst.
//
// It works by ptrace, so it needs nothing from the program: no library in it, and no signal, handler or descriptor of
// its. The thread that creates a follower must make all calls, and nobody else may wait for children meanwhile.
#pragma once

#include "arch/burst.h"
#include "base/process.h"
#include "base/vector.h"

struct burst {
    int32_t pid, tid;
    uint64_t period; // nanoseconds of the thread's time that it stands for
    // At its start.
    thread_registers registers;
    byte_vector stack;
    VECTOR(struct burst_record) records; // oldest first
};

struct follower_options {
    uint64_t period; // nanoseconds of a thread's time in user code
    uint32_t length; // branches
    bool no_inherit, needs_stacks;
    struct child *child; // whose end is noted in it; may be NULL
    // Must call follower_note_mapping() for all that has been mapped so far.
    void (*catch_up)(void *context);
    // Returns whether the copy of the stack was too short.
    bool (*take)(void *context, const struct burst *burst);
    void *context;
};

struct follower;

struct follower *follower_create(const struct follower_options *options);
// Lets all threads go, in their original code.
void follower_destroy(struct follower *follower);
SCOPE_DESTROYS(follower)

// A process that `is_waiting` is followed from its next exec on.
MUST_CHECK struct error *follower_attach(struct follower *follower, int32_t pid, bool is_waiting);
// Serves the threads for about that long. False once the child has ended or, without one, all threads have.
bool follower_serve(struct follower *follower, uint64_t nanoseconds);

// A pid of -1 says that any mapping may have gone unseen.
void follower_note_mapping(struct follower *follower, int32_t pid, uint64_t start, uint64_t size, bool is_file);
// Says which threads could not be followed, if any.
void follower_say_omissions(const struct follower *follower, const struct notices *notices);
