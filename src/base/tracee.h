// A thread that is stopped under ptrace, and its process's memory. Everything here may fail because it was killed.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct thread_registers;

static inline bool tracee_request(enum __ptrace_request request, pid_t tid, uintptr_t data)
{
    return ptrace(request, tid, NULL, (void *)data) == 0;
}

static inline bool tracee_get_registers(pid_t tid, thread_registers *out)
{
    return tracee_request(PTRACE_GETREGS, tid, (uintptr_t)out);
}

static inline bool tracee_set_registers(pid_t tid, const thread_registers *registers)
{
    return tracee_request(PTRACE_SETREGS, tid, (uintptr_t)registers);
}

// Whether this process traces the thread, which need not be stopped, and has not yet collected it.
bool tracee_is_ours(pid_t tid);

// Returns how many bytes could be read. The thread may also be running, and not traced.
size_t tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size);
bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

// What a thread stopped for, as waitid() tells it: a signal, with a ptrace event above it.
enum { STOP_SYSTEM_CALL = SIGTRAP | 0x80, STOP_EVENT_SHIFT = 8 };
