// Samples a program, running processes or the whole machine with perf_event_open(2).
#pragma once

#include "base/rings.h"
#include "sample/sink.h"

enum stack_method { STACKS_DWARF, STACKS_FRAME_POINTER, STACKS_NONE };

enum { STACK_COPY_LIMIT = 65528, USUAL_FREQUENCY = 1000 };

// Zero means the default.
struct sampler_options {
    const char *path;
    int descriptor;       // if not zero, an empty file to write to, which `path` only names in messages
    string_vector events; // names, each with :u or :k if need be; by default cycles, or else cpu-clock
    uint64_t frequency, period;
    uint64_t duration; // in nanoseconds; a program that is still running then gets SIGTERM
    enum stack_method stacks;
    uint32_t stack_size;
    size_t ring_size;                    // a power of two
    uint64_t branch_type;                // see branch_sample_type in perf_event_open(2)
    bool follows_branches;               // in software, even if the hardware could record them
    uint32_t burst_length, branch_depth; // in software: how many branches a tick gives, and a sample holds
    bool no_inherit, is_plain;
    struct sample_tap *tap; // if not NULL, it gets the samples in place of the file

    // With `pids` or `all`, a program only tells for how long.
    char **program; // its name and arguments; may be NULL
    pid_vector pids;
    bool all;
};

// `status` becomes the program's: see struct child. It tells `notices` what was recorded. `summary` may be NULL.
MUST_CHECK struct error *sampler_run(const struct sampler_options *options, const struct notices *notices, int *status,
                                     struct sample_summary *summary);

// Opens the events on those threads, making do with what the kernel allows. Release the outputs even on failure.
MUST_CHECK struct error *sampler_open(const struct sampler_options *options, const pid_vector *tids,
                                      struct perf_events *events, struct rings *rings);
