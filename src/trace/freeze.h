// Stops all threads of a process under ptrace, and has one of them call functions.
#pragma once

#include "arch/burst.h"
#include "base/error.h"
#include "base/vector.h"

struct frozen_thread {
    int32_t tid;
    thread_registers registers;
};

struct freeze {
    int32_t pid;
    VECTOR(struct frozen_thread) threads; // never empty, once it has succeeded
};

// Release it even on failure.
MUST_CHECK struct error *freeze_init(struct freeze *freeze, int32_t pid);
// Lets the threads go on as they were.
void freeze_fini(struct freeze *freeze);
SCOPE_FINISHES(freeze)

// Lets all but this one go on. It becomes the first.
void freeze_keep_only(struct freeze *freeze, size_t index);
// Lets one run for a moment. False if it has ended.
bool freeze_nudge(struct frozen_thread *thread);

struct remote_call {
    uint64_t function, arguments[2];
    void *data; // if not NULL, it is copied to the thread's stack and back, and its address is an argument
    size_t data_size, data_argument;
};

// The thread's registers, signal mask and system call are afterwards as they were.
MUST_CHECK struct error *freeze_call(const struct frozen_thread *thread, struct remote_call call, uint64_t *result);
