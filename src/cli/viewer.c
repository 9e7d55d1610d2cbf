#include "cli/viewer.h"
#include "base/clock.h"

#include "base/workers.h"
#include "cli/commands.h"
#include "cli/pager.h"

enum {
    START_DELAY = 130 * MILLISECOND, // a shorter run is shown after its own output, and in the pager
    LEAF_PATIENCE = 30 * MILLISECOND,
    FAR_BEHIND = 1000 * MILLISECOND,
};

static struct error *open_view(struct viewer *self)
{
    self->out = NEW(struct output);
    self->out->descriptor = STDOUT_FILENO;
    TRY(pager_parse_color(self->color, &self->out->color));
    TRY(trace_follow(&self->file, &self->recording));
    TRY(trace_follow_until(self->recording, 0)); // which tells its unit
    // The recorder has applied the filters.
    TRY(query_create(self->recording, &(struct filter_options){0}, &user_notices, &self->query));
    return replay_create(self->query, self->options, &self->replay);
}

static struct error *show_round(struct viewer *self, uint64_t time)
{
    TRY(trace_follow_until(self->recording, time));
    self->round = replay_open_calls(self->replay);
    TRY(replay_add(self->replay, self->round, &self->is_over, self->out));
    if (!__atomic_load_n(&self->is_over, __ATOMIC_RELAXED)) {
        call_source_destroy(MOVE(self->round));
        replay_show_running(self->replay, time - LEAF_PATIENCE);
    }
    output_drain(self->out);
    __atomic_store_n(&self->shown, time, __ATOMIC_RELAXED);
    return NULL;
}

static void *follow(void *context)
{
    struct viewer *self = context;
    self->error = open_view(self);
    while (!self->error && !self->out->failure && !self->round && !__atomic_load_n(&self->is_over, __ATOMIC_RELAXED)) {
        uint64_t time = __atomic_load_n(&self->written, __ATOMIC_ACQUIRE);
        if (time > self->shown)
            self->error = show_round(self, time);
        sem_wait(&self->news);
    }
    return NULL;
}

static void catch_up(struct watcher *watcher, struct recording *recording, uint64_t time)
{
    (void)recording;
    struct viewer *self = (struct viewer *)((char *)watcher - offsetof(struct viewer, watcher));
    self->start = self->start ? self->start : time;
    __atomic_store_n(&self->written, time, __ATOMIC_RELEASE);
    if (self->has_started) {
        sem_post(&self->news);
    } else if (time - self->start >= START_DELAY) {
        self->shown = self->start;
        self->has_started = workers_start_aside(&self->thread, follow, self);
    }
}

struct watcher *viewer_watcher(struct viewer *viewer)
{
    sem_init(&viewer->news, 0, 0);
    viewer->watcher.catch_up = catch_up;
    return &viewer->watcher;
}

static void end_thread(struct viewer *self)
{
    if (!self->has_started || self->is_over)
        return;
    __atomic_store_n(&self->is_over, true, __ATOMIC_RELAXED);
    sem_post(&self->news);
    pthread_join(self->thread, NULL);
}

// The terminal is free now. If it has fallen far behind, the pager gets the rest, which might else scroll for minutes.
struct error *viewer_finish(struct viewer *viewer)
{
    bool is_far_behind = viewer->written - __atomic_load_n(&viewer->shown, __ATOMIC_RELAXED) > FAR_BEHIND;
    end_thread(viewer);
    TRY(MOVE(viewer->error));
    SCOPED(pager) struct pager *pager = NULL;
    TRY(pager_create(viewer->color, viewer->no_pager || !is_far_behind, &pager));
    pager->out.failure = viewer->out->failure;
    if (viewer->round)
        TRY(replay_add(viewer->replay, viewer->round, NULL, &pager->out));
    call_source_destroy(MOVE(viewer->round));
    TRY(trace_follow_until(viewer->recording, UINT64_MAX));
    TRY(replay_finish(viewer->replay, &pager->out));
    return pager_finish(pager);
}

void viewer_fini(struct viewer *viewer)
{
    end_thread(viewer);
    call_source_destroy(viewer->round);
    replay_destroy(viewer->replay);
    query_destroy(viewer->query);
    recording_destroy(viewer->recording);
    error_destroy(viewer->error);
    free(viewer->out);
}
