#include "trace/freeze.h"

#include "arch/calling.h"
#include "base/file.h"
#include "base/running.h"

#include <sys/uio.h>
#include <sys/wait.h>

enum { NUDGE_MICROSECONDS = 20, VECTOR_STATE_LIMIT = 32 << 10 };

// Returns the signal that it stopped to take, zero if it stopped for us, or -1 if it has ended.
static int await_stop(int32_t tid)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) != tid || !WIFSTOPPED(status))
        return -1;
    return status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
}

// It has been told to stop.
static bool settle(struct frozen_thread *thread)
{
    int signal = 0;
    while ((signal = await_stop(thread->tid)) > 0) {
        tracee_resume_system_call(thread->tid);
        tracee_request(PTRACE_INTERRUPT, thread->tid, 0);
        tracee_request(PTRACE_CONT, thread->tid, (uintptr_t)signal);
    }
    tracee_resume_system_call(thread->tid);
    return signal == 0 && tracee_get_registers(thread->tid, &thread->registers);
}

static bool has(const struct freeze *freeze, int32_t tid)
{
    vector_each (thread, &freeze->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

// NULL if the thread was only ending.
static struct error *refusal(int32_t pid, int32_t tid)
{
    SCOPED(memory) char *tracer = running_status(tid, "TracerPid");
    SCOPED(memory) char *state = running_status(tid, "State");
    SCOPED(memory) char *scope = file_text("/proc/sys/kernel/yama/ptrace_scope");
    if (!*state || *state == 'Z' || *state == 'X')
        return NULL;
    long other = strtol(tracer, NULL, 10);
    if (other)
        return error_new("cannot attach to %d: process %ld is debugging it", pid, other);
    return error_new("cannot attach to %d: ptrace is refused; it needs root, or the same user and sysctl "
                     "kernel.yama.ptrace_scope=0 (it is %.*s)",
                     pid, *scope ? 1 : INT32_MAX, *scope ? scope : "absent");
}

// Stops the threads that are new. Sets `is_all` if there were none.
static struct error *stop_new_threads(struct freeze *freeze, bool *is_all)
{
    SCOPED(vector) pid_vector tids = {0};
    running_threads(freeze->pid, &tids);
    struct error *error = NULL;
    size_t first = freeze->threads.count, kept = first;
    vector_each (tid, &tids) {
        if (error || (first && has(freeze, *tid)))
            continue;
        if (tracee_request(PTRACE_SEIZE, *tid, 0) && tracee_request(PTRACE_INTERRUPT, *tid, 0))
            vector_push(&freeze->threads, (struct frozen_thread){*tid});
        else
            error = refusal(freeze->pid, *tid);
    }
    *is_all = freeze->threads.count == first;
    // The leader comes first in the list, and if the process is dying, it can be waited for only after the others.
    for (size_t i = freeze->threads.count; i-- > first;)
        if (!settle(&freeze->threads.items[i]))
            freeze->threads.items[i].tid = 0;
    for (size_t i = first; i < freeze->threads.count; i++)
        if (freeze->threads.items[i].tid)
            freeze->threads.items[kept++] = freeze->threads.items[i];
    freeze->threads.count = kept;
    return error;
}

struct error *freeze_init(struct freeze *freeze, int32_t pid)
{
    *freeze = (struct freeze){.pid = pid};
    for (bool is_all = false; !is_all;)
        TRY(stop_new_threads(freeze, &is_all));
    return freeze->threads.count ? NULL : error_new("process %d has ended", pid);
}

void freeze_fini(struct freeze *freeze)
{
    vector_each (thread, &freeze->threads)
        tracee_request(PTRACE_DETACH, thread->tid, 0);
    vector_fini(&freeze->threads);
}

void freeze_keep_only(struct freeze *freeze, size_t index)
{
    struct frozen_thread kept = freeze->threads.items[index];
    freeze->threads.items[index] = freeze->threads.items[--freeze->threads.count];
    freeze_fini(freeze);
    vector_push(&freeze->threads, kept);
}

bool freeze_nudge(struct frozen_thread *thread)
{
    tracee_request(PTRACE_CONT, thread->tid, 0);
    usleep(NUDGE_MICROSECONDS);
    tracee_request(PTRACE_INTERRUPT, thread->tid, 0);
    return settle(thread);
}

// The call returns to address zero, and we take the fault.
static bool run_until_return(int32_t tid, thread_registers *registers)
{
    for (int signal = 0; signal >= 0; signal = await_stop(tid)) {
        if (signal == SIGSEGV && tracee_get_registers(tid, registers) && !registers_ip(registers))
            return true;
        tracee_request(PTRACE_CONT, tid, (uintptr_t)signal);
    }
    return false;
}

struct error *freeze_call(const struct frozen_thread *thread, struct remote_call call, uint64_t *result)
{
    int32_t tid = thread->tid;
    uint8_t vectors[VECTOR_STATE_LIMIT];
    struct iovec vector_state = {vectors, sizeof(vectors)};
    uint64_t mask = 0, all_but_faults = ~(1UL << (SIGSEGV - 1));
    thread_registers registers = thread->registers;
    uint64_t data = (registers_free_stack(&registers) - call.data_size) & -sizeof(uint64_t);
    if (call.data)
        call.arguments[call.data_argument] = data;
    uint64_t return_slot =
        registers_prepare_call(&registers, data, call.function, call.arguments[0], call.arguments[1]);
    if (ptrace(PTRACE_GETREGSET, tid, ALL_VECTORS_NOTE, &vector_state) != 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask) != 0 ||
        (call.data && !tracee_write(tid, data, call.data, call.data_size)) ||
        ptrace(PTRACE_POKEDATA, tid, return_slot, NULL) != 0)
        return error_system("cannot take over thread %d", tid);

    ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &all_but_faults);
    if (!tracee_set_registers(tid, &registers) || !run_until_return(tid, &registers))
        return error_new("thread %d ended while calltrie's code ran in it", tid);
    *result = registers_result(&registers);
    if (call.data)
        tracee_read(tid, data, call.data, call.data_size);
    ptrace(PTRACE_SETREGSET, tid, ALL_VECTORS_NOTE, &vector_state);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
    tracee_set_registers(tid, &thread->registers);
    return NULL;
}
