#include "trace/threads.h"

#include "trace/marks.h"

#include <poll.h>
#include <signal.h>

static void release_tracker(struct tracker *tracker)
{
    if (!--tracker->image->thread_count)
        image_destroy(tracker->image);
    tracker_fini(tracker);
}

void threads_fini(struct threads *threads)
{
    vector_each (fork, &threads->forks)
        release_tracker(&fork->tracker);
    vector_each (exec, &threads->execs)
        descriptor_leave_scope(&exec->descriptor);
    vector_fini(&threads->running);
    vector_fini(&threads->arrived);
    vector_fini(&threads->forks);
    vector_fini(&threads->execs);
    call_buffer_fini(&threads->calls);
    switches_destroy(threads->switches);
    stack_walker_fini(&threads->walker);
    vector_fini(&threads->levels);
    vector_fini(&threads->frames);
}

static void pass_calls_on(struct threads *threads, struct followed *thread)
{
    if (!threads->calls.events.count)
        return;
    if (thread->task_index == NO_TASK) {
        thread->task.start = threads->calls.events.items->time;
        thread->task_index = sink_add_task(threads->sink, thread->task);
    }
    switches_add_calls(threads->switches, threads->sink, thread->is_foreign ? 0 : thread->task.tid, &threads->calls,
                       thread->task_index);
    call_buffer_clear(&threads->calls);
}

// ---- Reading ----

static inline void add_record(struct threads *threads, struct followed *thread, const struct logged *logged)
{
    bool is_mark = (logged->record.code & RECORD_KIND_MASK) == RECORD_MARK;
    if (UNLIKELY(thread->has_older_calls) && !is_mark) {
        const struct level *levels = NULL;
        size_t count = attachment_stack(threads->attachment, thread->task.tid, &levels);
        marks_adopt_stack(threads, thread, levels, count, threads->first_seen_at);
    }
    size_t before = threads->calls.events.count;
    tracker_add(&thread->tracker, logged, &threads->calls);
    if (is_mark)
        marks_act(threads, thread, logged->record.code >> RECORD_KIND_BITS, logged->data);
    else if (UNLIKELY(thread->readings.comment) && threads->calls.events.count > before)
        readings_attach(&thread->readings, &threads->calls);
}

// Returns the first record that has to wait.
static const struct record *read_records(struct threads *threads, struct followed *thread, const struct record *at,
                                         const struct record *end)
{
    struct tracker *tracker = &thread->tracker;
    struct log_run run = {at, end};
    while (run.at < end) {
        bool needs_care = thread->has_older_calls || thread->readings.comment;
        if ((run.at->code & (RECORD_KIND_MASK | RECORD_NEEDS_WORK)) <= RECORD_EXIT_UNTIMED && !needs_care)
            tracker_add_plain(tracker, &run, &threads->calls);
        if (run.at == end)
            break;
        log_prefetch(run.at);
        struct logged logged;
        const struct record *next = log_take(&run, &logged), *record = &logged.record;
        if (!next)
            return end;
        if ((record->code & RECORD_KIND_MASK) == RECORD_MARK)
            thread->marked_at = trace_clock_time(threads->clock, record->clock);
        // The switch that leads to a coroutine has left a mark, and marks have times even with --no-time.
        if (tracker_may_resume(tracker, record)) {
            bool was_alone = tracker->image->thread_count == 1 && thread->marked_at <= threads->known_until;
            thread->turn = thread->has_turn || was_alone ? 0 : MAX(thread->marked_at, 1);
            thread->has_turn = false;
            if (thread->turn)
                break;
        }
        add_record(threads, thread, &logged);
        run.at = next;
    }
    return run.at;
}

// At least all that the thread had logged when this began, unless it has to wait for its turn.
static void read_log(struct threads *threads, struct followed *thread)
{
    const struct record *start = NULL, *end = NULL;
    uint32_t first = thread->log.consumed, open = __atomic_load_n(&thread->log.slot->opened, __ATOMIC_ACQUIRE);
    thread->turn = 0;
    for (bool is_last = false; !is_last && !thread->turn && arena_peek(threads->arena, &thread->log, &start, &end);) {
        is_last = thread->log.consumed - first + 1 >= MIN(open - first, SPAN_LIMIT);
        thread->log.offset += (uint32_t)(read_records(threads, thread, start, end) - start) * RECORD_SIZE;
        store_hurry(threads->sink->store, arena_is_behind(&thread->log));
        pass_calls_on(threads, thread);
    }
    arena_peek(threads->arena, &thread->log, &start, &end); // frees the span, if that was all of it
    arena_wake_writer(thread->log.slot);
}

// Whatever came before a record that is older than `horizon` has been read, up to the other threads' own turns.
// Returns false if a thread still waits.
static bool take_turns(struct threads *threads, uint64_t horizon)
{
    for (;;) {
        struct followed *first = NULL;
        vector_each (thread, &threads->running)
            if ((*thread)->turn && (!first || (*thread)->turn < first->turn))
                first = *thread;
        if (!first || first->turn > horizon)
            return !first;
        first->has_turn = true;
        read_log(threads, first);
    }
}

// ---- Births and deaths ----

// Leaves the task open.
static void end_thread(struct threads *threads, struct followed *thread, uint64_t time, enum call_kind kind)
{
    do {
        thread->has_turn = true;
        read_log(threads, thread);
    } while (thread->turn);
    uint64_t exit_time = thread->tracker.image->exit_time;
    tracker_end(&thread->tracker,
                thread->tracker.frames.count == 1 ? 0
                : exit_time                       ? exit_time
                                                  : time,
                kind, &threads->calls);
    pass_calls_on(threads, thread);
    thread->has_ended = true;
}

static void drop_ended(struct threads *threads, bool frees_slots)
{
    size_t kept = 0;
    vector_each (place, &threads->running) {
        struct followed *thread = *place;
        if (!thread->has_ended) {
            threads->running.items[kept++] = thread;
            continue;
        }
        if (thread->task_index != NO_TASK)
            sink_end_task(threads->sink, thread->task_index, thread->tracker.time);
        if (frees_slots)
            arena_free_slot(threads->arena, &thread->log);
        release_tracker(&thread->tracker);
        readings_fini(&thread->readings);
        free(thread);
    }
    threads->running.count = kept;
}

// After an exec, the main thread goes on as the same task.
static void succeed_old_program(struct threads *threads, struct followed *heir)
{
    bool is_exec = marks_forget_exec(threads, heir->task.pid);
    vector_each (place, &threads->running) {
        struct followed *old = *place;
        if (old->task.pid != heir->task.pid || old->is_foreign)
            continue;
        end_thread(threads, old, 0, is_exec ? CALL_CUT : CALL_UNFINISHED);
        if (!is_exec || old->task.tid != heir->task.tid || old->task_index == NO_TASK)
            continue;
        heir->tracker.time = old->tracker.time;
        heir->task_index = old->task_index;
        old->task_index = NO_TASK;
        sink_rename_task(threads->sink, heir->task_index, heir->name);
    }
    drop_ended(threads, true);
}

static struct image *image_of(const struct threads *threads, uint32_t process, int32_t pid)
{
    vector_each (thread, &threads->running)
        if ((*thread)->process == process || (*thread)->task.pid == pid)
            return (*thread)->tracker.image;
    return NULL;
}

static bool take_fork_state(struct threads *threads, uint64_t token, struct tracker *out)
{
    vector_each (fork, &threads->forks)
        if (fork->token == token) {
            *out = fork->tracker;
            *fork = threads->forks.items[--threads->forks.count];
            return true;
        }
    return false;
}

static struct followed *start_thread(struct threads *threads, struct slot *slot, struct image *image)
{
    struct followed *thread = NEW(struct followed);
    *thread = (struct followed){
        .log.slot = slot,
        .task = {slot->pid & INT32_MAX, slot->tid & INT32_MAX, slot->parent_pid & INT32_MAX, thread->name},
        .process = slot->process,
        .task_index = NO_TASK,
        .is_foreign = slot->is_foreign};
    marks_rename_thread(threads, thread, cursor_over(slot->name, sizeof(slot->name)));
    if (image || slot->is_new_image || !take_fork_state(threads, slot->fork, &thread->tracker)) {
        // A fork by a bare system call is known only by its parent.
        if (!image)
            image = image_create(threads->planner, slot->is_new_image ? NULL : image_of(threads, 0, slot->parent_pid));
        image->thread_count++;
        tracker_init(&thread->tracker, image, event_clock(threads), NULL);
    }
    if (slot->is_new_image && !slot->is_foreign)
        succeed_old_program(threads, thread);
    thread->has_older_calls = threads->attachment && slot->pid == threads->attachment->pid;
    threads->first_seen_at = threads->first_seen_at ? threads->first_seen_at : threads->clock->anchor.nanoseconds;
    return *vector_push(&threads->running, thread);
}

// Starts the threads of processes that are known.
static void start_arrived(struct threads *threads)
{
    size_t kept = 0;
    vector_each (slot, &threads->arrived) {
        struct image *image = image_of(threads, (*slot)->process, -1);
        if (image)
            start_thread(threads, *slot, image);
        else
            threads->arrived.items[kept++] = *slot;
    }
    threads->arrived.count = kept;
}

// Starts the process of the oldest arrival. All its threads start before any is read, as they may share coroutines.
static void start_process(struct threads *threads)
{
    const struct followed *first = start_thread(threads, threads->arrived.items[0], NULL);
    size_t index = threads->running.count - 1, kept = 0;
    for (size_t i = 1; i < threads->arrived.count; i++) {
        struct slot *slot = threads->arrived.items[i];
        if (slot->process == first->process)
            start_thread(threads, slot, first->tracker.image);
        else
            threads->arrived.items[kept++] = slot;
    }
    threads->arrived.count = kept;
    for (; index < threads->running.count; index++)
        read_log(threads, threads->running.items[index]);
}

bool threads_read(struct threads *threads)
{
    uint64_t horizon = threads->known_until = trace_clock_update(threads->clock);
    uint64_t early_birth = threads->arrived.count ? (*vector_last(&threads->arrived))->birth : 0;
    arena_take_arrivals(threads->arena, &threads->arrived);
    start_arrived(threads);
    vector_each (thread, &threads->running)
        read_log(threads, *thread);
    bool has_new_processes = threads->arrived.count;
    bool is_all = take_turns(threads, horizon);
    // A new process starts from where its parent was, so the parent must have been read: wholly, or past the birth.
    while (threads->arrived.count && (is_all || threads->arrived.items[0]->birth <= early_birth)) {
        start_process(threads);
        is_all = take_turns(threads, horizon);
    }
    if (is_all && !has_new_processes)
        switches_settle(threads->switches, horizon);
    if (!has_new_processes)
        sink_settle(threads->sink, horizon);
    return is_all && !has_new_processes;
}

void threads_sweep(struct threads *threads)
{
    uint64_t now = trace_clock_update(threads->clock);
    vector_each (place, &threads->running) {
        struct followed *thread = *place;
        if (thread->is_foreign || tgkill(thread->task.pid, thread->task.tid, 0) == 0 || errno != ESRCH)
            continue;
        read_log(threads, thread);
        if (!thread->turn)
            end_thread(threads, thread, now, CALL_UNFINISHED);
    }
    drop_ended(threads, true);
}

bool threads_await_exec(struct threads *threads)
{
    for (size_t i = threads->execs.count; i-- > 0;) {
        struct exec_in_flight exec = threads->execs.items[i];
        if (exec.descriptor < 0 ? kill(exec.pid, 0) != 0 : poll(&(struct pollfd){exec.descriptor, POLLIN}, 1, 0) > 0) {
            planner_warn(threads->planner,
                         "a program that was started is not traced: it failed to load, or ran as another user");
            marks_forget_exec(threads, exec.pid);
        }
    }
    return threads->execs.count;
}

void threads_end_all(struct threads *threads)
{
    threads_read(threads); // in turn, which end_thread() does not keep to
    uint64_t now = trace_clock_update(threads->clock);
    vector_each (thread, &threads->running)
        end_thread(threads, *thread, now, CALL_UNFINISHED);
    drop_ended(threads, false);
    sink_settle(threads->sink, UINT64_MAX);
}
