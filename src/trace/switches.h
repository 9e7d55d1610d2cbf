// Puts the kernel's context switches among the calls: the time that a thread is off the processor, while it has a call
// open, becomes a call of its own. The traced program runs no code for this.
#pragma once

#include "trace/clock.h"
#include "trace/sink.h"

struct switches;

// For the threads of `pid`, and all that they start. NULL if the rules want none; the other
// functions take that too. If the kernel refuses, there are none. The sink and the clock must outlive it.
struct switches *switches_create(int32_t pid, struct sink *sink, const struct trace_clock *clock);
void switches_destroy(struct switches *switches);

// Returns once no switch can be missed. Call it before the program may run its own code.
void switches_await(struct switches *switches);

// In place of sink_add_calls(). It may move the first events a little later. A `tid` of zero has no switches.
void switches_add_calls(struct switches *switches, struct sink *sink, int32_t tid, struct call_buffer *calls,
                        uint32_t task);
// Says that all calls have been added up to this time.
void switches_settle(struct switches *switches, uint64_t time);
