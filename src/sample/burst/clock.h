// A clock that stops a traced thread each time that it has run for a while in user code.
//
// The stop is a SIGSTOP, which the tracer withholds. A program can neither block that signal, nor wait for it, nor
// have a use of its own for it. It is sent only from user code, so no system call is cut short.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

// Returns its descriptor, or -1 with errno set. Closing it ends it.
int tick_clock_open(pid_t tid, uint64_t nanoseconds);
void tick_clock_set_period(int clock, uint64_t nanoseconds);

// Of a thread that is stopped with a signal.
bool tick_is_cause_of_stop(pid_t tid, int signal);
// Of any stopped thread.
bool tick_is_pending(pid_t tid);
