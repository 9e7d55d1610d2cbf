#include "trace/recorder.h"
#include "base/clock.h"

#include "model/explain.h"
#include "trace/facts.h"
#include "trace/recorder_settings.h"
#include "trace/threads.h"

enum { POLL_PERIOD = 10 * MILLISECOND, FLUSH_PERIOD = 50 * MILLISECOND, PATIENCE = 1000 * MILLISECOND };

struct recorder {
    const struct notices *notices;
    struct watcher *watcher;
    struct recorder_settings settings;
    struct process_options process;
    struct attachment *attachment; // NULL if we start the program
    char *path;
    struct recording *recording;
    struct rules *rules;
    struct planner planner;
    struct arena_owner arena;
    struct launcher launcher;
    struct trace_clock clock;
    struct sink sink;
    struct threads threads;
    uint64_t started_at, ended_at; // of the first process
    bool is_interrupted, has_told_of_wait;
};

static struct error *prepare_launch(struct recorder *self, char **arguments, bool no_randomize, int *status)
{
    *status = access(*arguments, F_OK) == 0 ? STATUS_NOT_EXECUTABLE : STATUS_NOT_FOUND;
    TRY(process_find(*arguments, &self->path));
    *status = 0;
    int32_t preload = 0;
    TRY(launcher_examine(&self->launcher, self->path, self->path, &preload));
    self->process = (struct process_options){.path = self->path,
                                             .arguments = arguments,
                                             .environment = launcher_environment(&self->launcher, preload),
                                             .no_randomize = no_randomize};
    return NULL;
}

static struct error *prepare_attachment(struct recorder *self, const char *pid)
{
    TRY(attachment_create(pid, &self->planner, &self->attachment));
    self->path = memory_format("%s", self->attachment->program);
    return launcher_examine(&self->launcher, self->path, self->path, NULL);
}

struct error *recorder_create(const struct recorder_options *options, char **arguments, const char *name,
                              const struct notices *notices, int *status, struct recorder **out)
{
    SCOPED(recorder) struct recorder *self = NEW(struct recorder);
    self->notices = notices;
    self->watcher = options->watcher;
    trace_clock_init(&self->clock);
    self->recording = recording_create(name);
    self->recording->unit = options->planner.selection.no_time ? UNIT_PLAIN : UNIT_NANOSECONDS;
    TRY(rules_create(options->filter, &self->recording->catalog, &self->rules));
    TRY(recorder_settings_parse(options, self->rules, &self->settings));
    TRY(planner_init(&self->planner, &options->planner, self->rules, self->recording, notices));
    TRY(arena_init(&self->arena));
    self->arena.shared->uses_cycle_counter = self->clock.uses_cycle_counter;
    self->arena.shared->signals = self->settings.signals;
    selection_configure(&self->planner.selection, options->pid, self->arena.shared);
    TRY(launcher_init(&self->launcher, self->arena.shared, self->arena.segment.id));
    TRY(options->pid ? prepare_attachment(self, options->pid)
                     : prepare_launch(self, arguments, options->no_randomize, status));
    self->threads = (struct threads){&self->arena,
                                     &self->planner,
                                     &self->launcher,
                                     &self->sink,
                                     &self->clock,
                                     self->attachment,
                                     self->settings.signal_actions};
    *out = MOVE(self);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    attachment_destroy(recorder->attachment);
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

static bool is_closed(const struct recorder *self, uint64_t now)
{
    uint64_t start = self->threads.first_seen_at, duration = self->settings.duration;
    return sink_is_closed(&self->sink) || (duration && start && now - MIN(start, now) >= duration);
}

// Call it just after the logs were read, so that every exec that has begun is known.
static bool is_over(struct recorder *self, struct child *child, bool was_unshared, uint64_t now)
{
    self->is_interrupted |= child_take_interruption();
    if (!child)
        return attachment_has_ended(self->attachment) ||
               (attachment_is_settled(self->attachment) && (self->is_interrupted || is_closed(self, now)));
    if (!child_has_ended(child))
        return false;
    self->ended_at = self->ended_at ? self->ended_at : now;
    if (is_closed(self, now) ||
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
        bool was_unshared = child && child_has_ended(child) && !threads_await_exec(&self->threads) &&
                            !segment_is_shared(&self->arena.segment);
        uint64_t horizon = monotonic_now();
        bool was_signalled = self->settings.store.ring_size && signals_take_own(SIGUSR2);
        bool has_read_all = threads_read(&self->threads);
        uint64_t now = monotonic_now();
        if (was_signalled || self->sink.wants_snapshot)
            store_snapshot(self->sink.store, self->notices);
        self->sink.wants_snapshot = false;
        if (is_over(self, child, was_unshared && has_read_all, now))
            return;
        if (now - swept_at >= POLL_PERIOD) {
            threads_sweep(&self->threads);
            swept_at = now;
        }
        if (now - flushed_at >= FLUSH_PERIOD) {
            store_flush(self->sink.store);
            flushed_at = now;
            if (self->watcher)
                self->watcher->catch_up(self->watcher, self->recording, horizon);
        }
        if (is_closed(self, now) && child)
            __atomic_store_n(&self->arena.shared->stopped, true, __ATOMIC_RELEASE);
        if (has_read_all && now != self->ended_at)
            arena_sleep(&self->arena, doorbell, POLL_PERIOD);
    }
}

static void warn_of_losses(struct recorder *self)
{
    const struct arena *arena = self->arena.shared;
    if (!self->threads.first_seen_at && !self->attachment)
        recording_warn(self->recording, "the program ended before tracing could start in it");
    if (arena->threads_refused)
        recording_warn(self->recording, "%u threads are not traced: at most %u can be at once", arena->threads_refused,
                       self->arena.slot_count);
    if (arena->modules_refused)
        recording_warn(self->recording,
                       "%u files are not traced: the program could not map or change code (see ulimit -v)",
                       arena->modules_refused);
    if (arena->signals_refused)
        recording_warn(self->recording, "--signal has no effect where the program handles that signal itself");
    if (arena->edits_refused)
        recording_warn(self->recording, "%u places are not traced: their code differs from the file's",
                       arena->edits_refused);
}

static void record(struct recorder *self, struct child *child)
{
    self->threads.switches = switches_create(child ? child->pid : self->attachment->pid, &self->sink, &self->clock);
    facts_add_start(self->recording, self->path, self->rules->syntax == SYNTAX_GLOB ? "glob" : "regex");
    follow(self, child);
    __atomic_store_n(&self->arena.shared->stopped, true, __ATOMIC_RELEASE);
    threads_end_all(&self->threads);
    warn_of_losses(self);
    facts_add_end(self->recording, child, (child ? self->ended_at : monotonic_now()) - self->started_at);
}

static struct error *launch(struct recorder *self, int *status)
{
    SCOPED(child) struct child *child = NULL;
    *status = STATUS_NOT_EXECUTABLE;
    TRY(child_create(&self->process, &child));
    TRY(child_release(child));
    record(self, child);
    *status = child->status;
    return store_finish(self->sink.store);
}

static struct error *attach(struct recorder *self)
{
    segment_give(&self->arena.segment, self->planner.user);
    TRY(attachment_start(self->attachment, self->launcher.runtime, &self->arena));
    signals_catch();
    record(self, NULL);
    SCOPED(error) struct error *failure = attachment_finish(self->attachment);
    SCOPED(memory) char *stop = memory_format("%.3f ms", (double)self->attachment->report->longest_stop / 1e6);
    recording_add_fact(self->recording, FACT_PROCESS, "longest stop", stop);
    SCOPED(error) struct error *unwritten = store_finish(self->sink.store);
    signals_release();
    return failure ? MOVE(failure) : MOVE(unwritten);
}

struct error *recorder_run(struct recorder *recorder, int descriptor, int *status)
{
    sink_init(&recorder->sink, recorder->recording, recorder->rules, &recorder->settings.store, descriptor);
    recorder->sink.watcher = recorder->watcher;
    recorder->started_at = monotonic_now();
    if (recorder->settings.store.ring_size)
        signals_take_own(SIGUSR2);
    return recorder->attachment ? attach(recorder) : launch(recorder, status);
}

void recorder_explain(struct recorder *recorder)
{
    vector_each (warning, &recorder->recording->warnings)
        recorder->notices->say(*warning);
    selection_explain(&recorder->planner.selection, recorder->notices);
    if (recorder->threads.first_seen_at)
        explain_rules(recorder->rules, !recorder->sink.has_calls, recorder->notices);
}
