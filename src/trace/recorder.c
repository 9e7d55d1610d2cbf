#include "trace/recorder.h"

#include "model/explain.h"
#include "trace/facts.h"
#include "trace/threads.h"

enum {
    MILLISECOND = 1000000,
    POLL_PERIOD = 10 * MILLISECOND,
    FLUSH_PERIOD = 50 * MILLISECOND,
    PATIENCE = 1000 * MILLISECOND
};

struct recorder {
    const struct notices *notices;
    struct watcher *watcher;
    struct process_options process;
    char *path;
    struct recording *recording;
    struct rules *rules;
    struct planner planner;
    struct arena_owner arena;
    struct launcher launcher;
    struct trace_clock clock;
    struct sink sink;
    struct threads threads;
    uint64_t ended_at; // of the first process
    bool is_interrupted, has_told_of_wait;
};

struct error *recorder_create(const struct recorder_options *options, char **arguments, const char *name,
                              const struct notices *notices, int *status, struct recorder **out)
{
    SCOPED(recorder) struct recorder *self = NEW(struct recorder);
    self->notices = notices;
    self->watcher = options->watcher;
    trace_clock_init(&self->clock);
    self->recording = recording_create(name);
    TRY(rules_create(options->filter, &self->recording->catalog, &self->rules));
    TRY(planner_init(&self->planner, &options->planner, self->rules, self->recording, notices));
    *status = access(*arguments, F_OK) == 0 ? STATUS_NOT_EXECUTABLE : STATUS_NOT_FOUND;
    TRY(process_find(*arguments, &self->path));
    *status = 0;
    TRY(arena_init(&self->arena));
    self->arena.shared->uses_cycle_counter = self->clock.uses_cycle_counter;
    selection_configure(&self->planner.selection, self->arena.shared);
    TRY(launcher_init(&self->launcher, self->arena.shared, self->arena.segment.id));
    int32_t preload = 0;
    TRY(launcher_examine(&self->launcher, self->path, self->path, &preload));
    self->process = (struct process_options){.path = self->path,
                                             .arguments = arguments,
                                             .environment = launcher_environment(&self->launcher, preload),
                                             .no_randomize = options->no_randomize};
    self->threads = (struct threads){&self->arena, &self->planner, &self->launcher, &self->sink, &self->clock};
    *out = MOVE(self);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    threads_fini(&recorder->threads);
    sink_fini(&recorder->sink);
    launcher_fini(&recorder->launcher);
    arena_fini(&recorder->arena);
    planner_fini(&recorder->planner);
    rules_destroy(recorder->rules);
    recording_destroy(recorder->recording);
    free(recorder->path);
    free(recorder);
}

// Call it just after the logs were read, so that every exec that has begun is known.
static bool is_over(struct recorder *self, struct child *child, bool was_unshared, uint64_t now)
{
    self->is_interrupted |= child_take_interruption();
    if (!child_has_ended(child))
        return false;
    self->ended_at = self->ended_at ? self->ended_at : now;
    if (sink_is_closed(&self->sink) ||
        (was_unshared && !threads_await_exec(&self->threads) && !segment_is_shared(&self->arena.segment)))
        return true;
    if (now - self->ended_at < PATIENCE)
        return false;
    if (self->is_interrupted)
        recording_warn(self->recording, "the recording was stopped while some of the program's processes were running");
    else if (!self->has_told_of_wait)
        notices_say(self->notices,
                    "%s has ended, but processes that it started are still being traced; Ctrl-C leaves them to run on",
                    self->path);
    self->has_told_of_wait = true;
    return self->is_interrupted;
}

static void follow(struct recorder *self, struct child *child)
{
    uint64_t swept_at = monotonic_now(), flushed_at = 0;
    for (;;) {
        uint32_t doorbell = __atomic_load_n(&self->arena.shared->doorbell, __ATOMIC_SEQ_CST);
        bool was_unshared =
            child_has_ended(child) && !threads_await_exec(&self->threads) && !segment_is_shared(&self->arena.segment);
        uint64_t horizon = monotonic_now();
        bool has_read_all = threads_read(&self->threads);
        uint64_t now = monotonic_now();
        if (is_over(self, child, was_unshared && has_read_all, now))
            return;
        if (now - swept_at >= POLL_PERIOD) {
            threads_sweep(&self->threads);
            swept_at = now;
        }
        if (now - flushed_at >= FLUSH_PERIOD) {
            trace_writer_flush(self->sink.writer);
            flushed_at = now;
            if (self->watcher)
                self->watcher->catch_up(self->watcher, self->recording, horizon);
        }
        if (sink_is_closed(&self->sink))
            __atomic_store_n(&self->arena.shared->stopped, true, __ATOMIC_RELEASE);
        if (has_read_all && now != self->ended_at)
            arena_sleep(&self->arena, doorbell, POLL_PERIOD);
    }
}

static void warn_of_losses(struct recorder *self)
{
    const struct arena *arena = self->arena.shared;
    if (!self->threads.has_seen_any)
        recording_warn(self->recording, "the program ended before tracing could start in it");
    if (arena->threads_refused)
        recording_warn(self->recording, "%u threads are not traced: at most %u can be at once", arena->threads_refused,
                       self->arena.slot_count);
    if (arena->modules_refused)
        recording_warn(self->recording,
                       "%u files are not traced: the program could not map or change code (see ulimit -v)",
                       arena->modules_refused);
    if (arena->edits_refused)
        recording_warn(self->recording, "%u places are not traced: their code differs from the file's",
                       arena->edits_refused);
}

struct error *recorder_run(struct recorder *recorder, int descriptor, int *status)
{
    sink_init(&recorder->sink, recorder->recording, recorder->rules, descriptor);
    recorder->sink.watcher = recorder->watcher;
    SCOPED(child) struct child *child = NULL;
    *status = STATUS_NOT_EXECUTABLE;
    TRY(child_create(&recorder->process, &child));
    uint64_t start = monotonic_now();
    TRY(child_release(child));
    facts_add_start(recorder->recording, recorder->path, recorder->rules->syntax == SYNTAX_GLOB ? "glob" : "regex");
    follow(recorder, child);
    __atomic_store_n(&recorder->arena.shared->stopped, true, __ATOMIC_RELEASE);
    threads_end_all(&recorder->threads);
    *status = child->status;
    warn_of_losses(recorder);
    facts_add_end(recorder->recording, child, recorder->ended_at - start);
    return trace_writer_finish(recorder->sink.writer);
}

void recorder_explain(struct recorder *recorder)
{
    vector_each (warning, &recorder->recording->warnings)
        recorder->notices->say(*warning);
    selection_explain(&recorder->planner.selection, recorder->notices);
    if (recorder->threads.has_seen_any)
        explain_rules(recorder->rules, !recorder->sink.has_calls, recorder->notices);
}
