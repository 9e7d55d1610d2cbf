#include "sample/burst/follower.h"

#include "arch/burst.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/running.h"
#include "sample/burst/clock.h"
#include "sample/burst/process.h"

#include <sys/wait.h>

enum {
    GONE = 1, // in the maps, in place of a pointer
    FIRST_STACK_SIZE = 32 << 10,
    STACK_SIZE_LIMIT = 8 << 20,
    // One thread serves all. Lest they queue up for it, clocks slow down while it is busy for most of the time.
    PACE_INTERVAL = 50000000,
    PACE_LIMIT = 1024,
    QUEUE_PATIENCE = 4000000,
    RELEASE_PATIENCE = SECOND,
};

struct thread {
    int32_t tid;
    int clock; // -1 for none
    uint64_t period;
    uint64_t unsampled; // the time of its ticks since its last burst
    uint64_t queued_at; // zero unless it is stopped at a tick, and in the queue
    struct followed_process *process;
};

struct follower {
    struct follower_options options;
    struct map threads, processes;
    size_t thread_count;
    pid_vector queue;
    bool is_releasing;
    uint64_t slowdown, paced_at, idle_time;
    unsigned short random[3];
    const char *refusal;
    size_t refused_count, clockless_count;
    sigset_t earlier_mask;
    struct sigaction earlier_action;
};

static void *find(const struct map *map, int32_t id)
{
    uint64_t found = map_get(map, (uint64_t)id);
    return found == GONE ? NULL : (void *)found;
}

// ---- Threads ----

static void stop_clock(struct thread *thread)
{
    descriptor_leave_scope(&thread->clock);
    thread->clock = -1;
}

// The first tick comes at a random time, so that threads that end before a whole period get their share.
static void start_clock(struct follower *self, struct thread *thread)
{
    stop_clock(thread);
    if (self->is_releasing)
        return;
    thread->period = 1 + (uint64_t)(erand48(self->random) * (double)(self->options.period * self->slowdown));
    thread->clock = tick_clock_open(thread->tid, thread->period);
    self->clockless_count += thread->clock < 0 && errno != ESRCH;
}

static struct thread *add_thread(struct follower *self, int32_t pid, int32_t tid)
{
    struct followed_process *process = find(&self->processes, pid);
    if (!process) {
        process = NEW(struct followed_process);
        process->burst.pid = pid;
        *map_put(&self->processes, (uint64_t)pid) = (uintptr_t)process;
    }
    struct thread *thread = NEW(struct thread);
    *thread = (struct thread){tid, .clock = -1, .process = process};
    *map_put(&self->threads, (uint64_t)tid) = (uintptr_t)thread;
    process->thread_count++;
    self->thread_count++;
    return thread;
}

static bool is_at_work(const struct thread *thread)
{
    return thread->process->work && thread->process->burst.tid == thread->tid;
}

static void remove_thread(struct follower *self, struct thread *thread)
{
    struct followed_process *process = thread->process;
    if (is_at_work(thread))
        process->work = WORK_NONE;
    if (!--process->thread_count) {
        *map_put(&self->processes, (uint64_t)process->burst.pid) = GONE;
        process_reset(process);
        free(process);
    }
    *map_put(&self->threads, (uint64_t)thread->tid) = GONE;
    self->thread_count--;
    stop_clock(thread);
    free(thread);
}

// A new thread is met at its first stop, or at its creator's, whichever comes first.
static struct thread *meet_thread(struct follower *self, int32_t tid)
{
    struct thread *thread = find(&self->threads, tid);
    if (!thread) {
        int32_t pid = running_process_of(tid);
        thread = add_thread(self, pid ? pid : tid, tid);
        start_clock(self, thread);
    }
    return thread;
}

// ---- Stops ----

static void go_on(struct follower *self, struct thread *thread, int signal)
{
    // A tick that is left pending would stop the process for good.
    if (!self->is_releasing || tick_is_pending(thread->tid)) {
        tracee_request(PTRACE_CONT, thread->tid, (uintptr_t)signal);
        return;
    }
    if (tracee_request(PTRACE_DETACH, thread->tid, (uintptr_t)signal))
        remove_thread(self, thread);
}

// The thread runs on while its burst is taken.
static void go_on_after_work(struct follower *self, struct thread *thread, int signal)
{
    struct followed_process *process = thread->process;
    if (process->refusal) {
        self->refusal = process->refusal;
        self->refused_count++;
    }
    bool has_records = process->burst.records.count && !self->is_releasing;
    go_on(self, thread, signal);
    if (has_records && self->options.take(self->options.context, &process->burst))
        process->stack_size = MIN(process->stack_size * 4, STACK_SIZE_LIMIT);
}

static void begin_work(struct follower *self, struct thread *thread)
{
    struct followed_process *process = thread->process;
    if (process->refusal)
        stop_clock(thread);
    if (process->work || process->refusal || process->shares_memory || self->is_releasing) {
        tracee_resume_system_call(thread->tid);
        go_on(self, thread, 0);
        return;
    }
    self->options.catch_up(self->options.context);
    process->burst.period = thread->unsampled;
    thread->unsampled = 0;
    process->stack_size = self->options.needs_stacks ? MAX(process->stack_size, FIRST_STACK_SIZE) : 0;
    if (!process_begin_work(process, thread->tid, self->options.length)) {
        tracee_resume_system_call(thread->tid);
        go_on_after_work(self, thread, 0);
    }
}

// A thread waits its turn, but not for long: the one at work may be in a page fault that this one is to serve.
static void serve_queue(struct follower *self, uint64_t now)
{
    size_t kept = 0;
    vector_each (tid, &self->queue) {
        struct thread *thread = find(&self->threads, *tid);
        if (!thread || !thread->queued_at)
            continue;
        if (thread->process->work && !self->is_releasing && now < thread->queued_at + QUEUE_PATIENCE) {
            self->queue.items[kept++] = *tid;
            continue;
        }
        thread->queued_at = 0;
        begin_work(self, thread);
    }
    self->queue.count = kept;
}

static void on_tick(struct follower *self, struct thread *thread)
{
    uint64_t period = self->options.period * self->slowdown;
    thread->unsampled += period;
    if (thread->period != period && thread->clock >= 0)
        tick_clock_set_period(thread->clock, thread->period = period);
    if (is_at_work(thread) && !self->is_releasing) {
        process_resume_work(thread->process);
        return;
    }
    if (is_at_work(thread))
        process_end_work(thread->process);
    thread->queued_at = monotonic_now();
    vector_push(&self->queue, thread->tid);
}

static int32_t event_subject(pid_t tid)
{
    unsigned long message = 0;
    tracee_request(PTRACE_GETEVENTMSG, tid, (uintptr_t)&message);
    return (int32_t)message;
}

// Whichever thread made the call, it now has the id of the process.
static void on_exec(struct follower *self, struct thread *thread)
{
    struct thread *former = find(&self->threads, event_subject(thread->tid));
    if (former && former != thread)
        remove_thread(self, former);
    process_reset(thread->process);
    start_clock(self, thread);
}

static void on_birth(struct follower *self, int32_t tid, bool is_by_vfork)
{
    // One that has been seen may have made its exec already, or have ended.
    bool is_new = !find(&self->threads, tid) && tracee_is_ours(tid);
    if (is_new)
        meet_thread(self, tid)->process->shares_memory |= is_by_vfork;
}

static void on_group_stop(struct follower *self, struct thread *thread)
{
    if (is_at_work(thread))
        process_end_work(thread->process);
    if (!self->is_releasing)
        tracee_request(PTRACE_LISTEN, thread->tid, 0);
    else if (tracee_request(PTRACE_DETACH, thread->tid, 0))
        remove_thread(self, thread);
}

static void on_signal(struct follower *self, struct thread *thread, int signal)
{
    if (!is_at_work(thread)) {
        tracee_resume_system_call(thread->tid);
        go_on(self, thread, signal);
        return;
    }
    process_end_work(thread->process);
    go_on_after_work(self, thread, signal);
}

static void on_stop(struct follower *self, int32_t tid, int cause)
{
    struct thread *thread = meet_thread(self, tid);
    thread->queued_at = 0;
    int event = cause >> STOP_EVENT_SHIFT, signal = cause & ((1 << STOP_EVENT_SHIFT) - 1);
    if (cause == STOP_SYSTEM_CALL) {
        if (self->is_releasing && thread->process->work == WORK_BURST)
            process_end_work(thread->process);
        if (!is_at_work(thread) || !process_advance_work(thread->process))
            go_on_after_work(self, thread, 0);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        on_group_stop(self, thread);
    } else if (!event && tick_is_cause_of_stop(tid, signal)) {
        on_tick(self, thread);
    } else if (!event || event == PTRACE_EVENT_STOP) {
        on_signal(self, thread, event ? 0 : signal);
    } else {
        if (event == PTRACE_EVENT_EXEC)
            on_exec(self, thread);
        else
            on_birth(self, event_subject(tid), event == PTRACE_EVENT_VFORK);
        go_on(self, thread, 0);
    }
}

// False if nothing has happened.
static bool serve_one(struct follower *self)
{
    int status = 0;
    struct rusage usage;
    pid_t tid = wait4(-1, &status, WNOHANG | __WALL, &usage);
    if (tid <= 0)
        return false;
    if (WIFSTOPPED(status)) {
        on_stop(self, tid, status >> 8);
        return true;
    }
    struct thread *thread = find(&self->threads, tid);
    if (thread)
        remove_thread(self, thread);
    if (self->options.child && tid == self->options.child->pid)
        child_note_end(self->options.child, status, &usage);
    return true;
}

static void sleep_until_stop(struct follower *self, uint64_t now, uint64_t nanoseconds)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGCHLD);
    struct timespec limit = timespec_of(nanoseconds);
    sigtimedwait(&stop, NULL, &limit);
    self->idle_time += self->queue.count ? 0 : monotonic_now() - now;
}

static void keep_pace(struct follower *self, uint64_t now)
{
    uint64_t elapsed = now - self->paced_at;
    if (elapsed < PACE_INTERVAL)
        return;
    if (self->thread_count > 1 && self->idle_time < elapsed / 2)
        self->slowdown = MIN(self->slowdown * 2, PACE_LIMIT);
    else if (self->idle_time > elapsed - elapsed / 5)
        self->slowdown = MAX(self->slowdown / 2, 1);
    self->paced_at = now;
    self->idle_time = 0;
}

static bool has_work(const struct follower *self)
{
    return self->options.child && !self->is_releasing ? !self->options.child->has_ended : self->thread_count > 0;
}

bool follower_serve(struct follower *self, uint64_t nanoseconds)
{
    uint64_t now = monotonic_now(), end = now + nanoseconds;
    for (; now < end && has_work(self); now = monotonic_now()) {
        keep_pace(self, now);
        serve_queue(self, now);
        if (!serve_one(self) && has_work(self))
            sleep_until_stop(self, now, self->queue.count ? MIN(end - now, QUEUE_PATIENCE) : end - now);
    }
    serve_queue(self, now);
    return has_work(self);
}

// ---- Beginning and ending ----

struct follower *follower_create(const struct follower_options *options)
{
    struct follower *self = NEW(struct follower);
    uint64_t now = monotonic_now();
    *self = (struct follower){*options, .slowdown = 1, .paced_at = now};
    memcpy(self->random, &now, sizeof(self->random));
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGCHLD);
    sigprocmask(SIG_BLOCK, &stop, &self->earlier_mask);
    // Stops send no signal to one who ignores it or has asked for ends only.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &self->earlier_action);
    return self;
}

void follower_destroy(struct follower *self)
{
    self->is_releasing = true;
    map_each (entry, &self->threads)
        if (entry->value != GONE) {
            stop_clock((struct thread *)entry->value);
            tracee_request(PTRACE_INTERRUPT, (pid_t)entry->key, 0);
        }
    // A thread that does not stop is deep in the kernel. It goes free when this process ends.
    follower_serve(self, RELEASE_PATIENCE);
    map_each (entry, &self->threads)
        if (entry->value != GONE)
            remove_thread(self, (struct thread *)entry->value);
    sigaction(SIGCHLD, &self->earlier_action, NULL);
    sigprocmask(SIG_SETMASK, &self->earlier_mask, NULL);
    vector_fini(&self->queue);
    map_fini(&self->threads);
    map_fini(&self->processes);
    free(self);
}

static struct error *explain_refusal(int32_t pid)
{
    int failure = errno;
    SCOPED(memory) char *scope = file_text("/proc/sys/kernel/yama/ptrace_scope");
    return error_new("cannot trace process %d, which branch sampling needs on this machine: %s; it may be another "
                     "user's or under a debugger%s",
                     pid, strerror(failure),
                     *scope > '0' ? ", or kernel.yama.ptrace_scope may forbid it without CAP_SYS_PTRACE" : "");
}

struct error *follower_attach(struct follower *self, int32_t pid, bool is_waiting)
{
    uintptr_t events = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    events |= self->options.no_inherit ? 0 : PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    // Threads that are not yet attached may start others meanwhile.
    size_t before = self->thread_count;
    int failure = ESRCH;
    for (size_t known = SIZE_MAX; known != self->thread_count;) {
        known = self->thread_count;
        SCOPED(vector) pid_vector tids = {0};
        running_threads(pid, &tids);
        vector_each (tid, &tids) {
            if (!tracee_request(PTRACE_SEIZE, *tid, events)) {
                failure = errno;
                continue;
            }
            struct thread *thread = add_thread(self, pid, *tid);
            if (!is_waiting)
                start_clock(self, thread);
        }
    }
    errno = failure;
    return self->thread_count == before ? explain_refusal(pid) : NULL;
}

void follower_note_mapping(struct follower *self, int32_t pid, uint64_t start, uint64_t size, bool is_file)
{
    struct followed_process *process = find(&self->processes, pid);
    if (process)
        process->cache.is_stale |=
            copyable_note_mapping(&process->cache.map, (struct address_range){start, start + size}, is_file);
    if (pid == -1)
        map_each (entry, &self->processes)
            if (entry->value != GONE)
                ((struct followed_process *)entry->value)->cache.is_stale = true;
}

void follower_say_omissions(const struct follower *self, const struct notices *notices)
{
    if (self->refused_count)
        notices_say(notices, "%zu of the processes could not be sampled; the last because %s", self->refused_count,
                    self->refusal);
    if (self->clockless_count)
        notices_say(notices,
                    "%zu threads could not be sampled, because the kernel gave them no clock; see 'ulimit -Hn'",
                    self->clockless_count);
}
