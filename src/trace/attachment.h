// The recorder's hold on a process that was already running.
#pragma once

#include "trace/agent.h"

struct attachment {
    int32_t pid, agent;
    int process, leash; // a pidfd, and a pipe whose closing tells the agent to detach
    char *program;      // its path
    struct image *image;
    struct agent_report *report;
};

// Plans all its files, and does not touch it.
MUST_CHECK struct error *attachment_create(const char *pid, struct planner *planner, struct attachment **out);
// Starts the agent, which needs the recorder to answer questions from then on.
MUST_CHECK struct error *attachment_start(struct attachment *attachment, const char *runtime,
                                          const struct arena_owner *arena);
bool attachment_is_settled(const struct attachment *attachment);
// Whether the process has ended, or the agent has given up.
bool attachment_has_ended(const struct attachment *attachment);
// Detaches, and reports what went wrong at any step.
MUST_CHECK struct error *attachment_finish(struct attachment *attachment);
void attachment_destroy(struct attachment *attachment);
SCOPE_DESTROYS(attachment)

// The stack that a thread had. Returns how many levels.
size_t attachment_stack(const struct attachment *attachment, int32_t tid, const struct level **out);
