// The work of a helper process that attaches to a running one, and detaches when the recorder ends or dies.
#pragma once

#include "trace/arena.h"
#include "trace/image.h"

enum { AGENT_MESSAGE_SIZE = 1024, AGENT_LEVEL_LIMIT = 1 << 20 };

// In memory that the agent shares with the recorder.
struct agent_report {
    bool has_attached;
    char failure[AGENT_MESSAGE_SIZE];
    uint64_t longest_stop; // in nanoseconds
    // The threads' stacks at the time of attaching.
    size_t stack_count;
    struct {
        int32_t tid;
        uint32_t first, count;
    } stacks[SLOT_LIMIT];
    struct level levels[AGENT_LEVEL_LIMIT];
};

struct agent {
    int32_t pid;
    const char *runtime;
    const struct image *image; // with all its files planned
    const struct arena_owner *arena;
    struct agent_report *report;

    // The rest is private.
    struct stack_walker walker;
    struct address_space space;
    level_vector levels;
    uint64_t control_function;
    struct control description;
};

MUST_CHECK struct error *agent_attach(struct agent *agent);
// From the process, and from all that it has forked since.
MUST_CHECK struct error *agent_detach(struct agent *agent);
