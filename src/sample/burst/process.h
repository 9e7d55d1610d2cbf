// One process under a follower. One of its threads at a time is taken aside: first to map the cache, then for bursts.
#pragma once

#include "sample/burst/cache.h"
#include "sample/burst/follower.h"

enum process_work { WORK_NONE, WORK_MAPPING, WORK_BURST };

struct followed_process {
    size_t thread_count;
    bool shares_memory;     // with its parent, until its exec
    const char *refusal;    // why it cannot be followed, or NULL
    enum process_work work; // of the thread `burst.tid`
    struct burst burst;
    struct code_cache cache;
    size_t stack_size; // to copy
    uint32_t length;
    // While the cache is mapped.
    unsigned calls_made;
    bool is_in_call;
    uint64_t call_instruction, mapped_at;
};

// Forgets all that an exec does away with.
void process_reset(struct followed_process *process);

// These are for a stopped thread. They return true if it is at work and running, and false if it is still stopped, in
// its own code, and the process has no work any more. `burst.records` may then be taken.
bool process_begin_work(struct followed_process *process, pid_t tid, uint32_t length);
// At a stop for a system call.
bool process_advance_work(struct followed_process *process);
// At a stop that means nothing.
bool process_resume_work(struct followed_process *process);

// At any other stop. A fault is made to name the original instruction.
void process_end_work(struct followed_process *process);
