// Has a running process load the runtime.
#pragma once

#include "trace/agent.h"
#include "trace/freeze.h"

// Sets the agent's `levels`.
void agent_walk(struct agent *agent, const struct frozen_thread *thread);
// Sets its `control_function`.
MUST_CHECK struct error *agent_load_runtime(struct agent *agent);
// Notes that a stop, which began at this time, is over.
void agent_note_stop(struct agent *agent, uint64_t start);
