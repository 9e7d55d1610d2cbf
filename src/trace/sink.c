#include "trace/sink.h"

struct track {
    struct filter filter;
    struct call_buffer held; // until it is known whether another task has switched tracing
    bool has_ended;
    int64_t depth;
    VECTOR(struct timed_call {
        int64_t depth;
        uint64_t deadline;
    }) timed; // the open calls that have a snapshot trigger
};

void sink_init(struct sink *sink, struct recording *recording, struct rules *rules, const struct store_options *options,
               int descriptor)
{
    *sink =
        (struct sink){.recording = recording, .rules = rules, .store = store_create(options, recording, descriptor)};
}

static void drop_track(struct track **track)
{
    if (!*track)
        return;
    filter_fini(&(*track)->filter);
    call_buffer_fini(&(*track)->held);
    vector_fini(&(*track)->timed);
    free(MOVE(*track));
}

void sink_fini(struct sink *sink)
{
    vector_each (track, &sink->tracks)
        drop_track(track);
    vector_fini(&sink->tracks);
    vector_fini(&sink->waiting);
    schedule_fini(&sink->schedule);
    store_destroy(sink->store);
}

// The need may come late, with a library that uses calltrie.h.
static bool has_schedule(struct sink *sink, uint64_t time)
{
    if (sink->schedule.rules || !schedule_is_needed(sink->rules))
        return sink->schedule.rules;
    schedule_init(&sink->schedule, sink->rules, time);
    vector_each (track, &sink->tracks)
        if (*track)
            (*track)->filter.window.schedule = &sink->schedule;
    return true;
}

void sink_switch(struct sink *sink, uint64_t time, uint32_t actions)
{
    if (has_schedule(sink, time))
        schedule_switch(&sink->schedule, time, actions);
}

static void watch_for_snapshot(struct sink *sink, struct track *track, struct call_batch batch)
{
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        track->depth += 2 * (int64_t)call_is_entry(event->code) - 1;
        if (call_is_entry(event->code)) {
            if (UNLIKELY(rules_of_function(sink->rules, call_function(event->code))->possible_actions &
                         ACTION_SNAPSHOT)) {
                struct rule rule = rules_of_call(sink->rules, event, batch.notes);
                if (rule.actions & ACTION_SNAPSHOT)
                    vector_push(&track->timed, (struct timed_call){track->depth, event->time + rule.snapshot_time});
            }
        } else if (UNLIKELY(track->timed.count && vector_last(&track->timed)->depth > track->depth)) {
            sink->wants_snapshot |= event->time >= track->timed.items[--track->timed.count].deadline;
        }
    }
}

uint32_t sink_add_task(struct sink *sink, struct task task)
{
    task.name = string_pool_add(&sink->recording->pool, task.name);
    task.end = task.start;
    vector_push(&sink->recording->tasks, task);
    struct track *track = *vector_push(&sink->tracks, NEW(struct track));
    filter_init(&track->filter, sink->rules, has_schedule(sink, task.start) ? &sink->schedule : NULL, false);
    return (uint32_t)sink->tracks.count - 1;
}

void sink_rename_task(struct sink *sink, uint32_t task, const char *name)
{
    sink->recording->tasks.items[task].name = string_pool_add(&sink->recording->pool, name);
    store_update_task(sink->store, task);
}

static void pass_on(struct sink *sink, struct call_batch batch)
{
    if (!rules_keep_task(sink->rules, sink->recording->tasks.items[batch.task].tid))
        return;
    batch = filter_batch(&sink->tracks.items[batch.task]->filter, batch);
    sink->has_calls |= batch.count > 0;
    if (sink->watcher && sink->watcher->take_calls)
        sink->watcher->take_calls(sink->watcher, sink->recording, batch);
    else
        store_add_calls(sink->store, batch);
}

void sink_add_calls(struct sink *sink, struct call_batch batch)
{
    if (sink->rules->actions & ACTION_SNAPSHOT)
        watch_for_snapshot(sink, sink->tracks.items[batch.task], batch);
    if (!has_schedule(sink, batch.events->time)) {
        pass_on(sink, batch);
        return;
    }
    struct call_buffer *held = &sink->tracks.items[batch.task]->held;
    if (!held->events.count)
        vector_push(&sink->waiting, batch.task);
    schedule_observe(&sink->schedule, batch);
    for (size_t i = 0; i < batch.count; i++)
        call_buffer_add(held, batch.events[i], batch.notes);
}

void sink_end_task(struct sink *sink, uint32_t task, uint64_t time)
{
    sink->recording->tasks.items[task].end = time;
    store_update_task(sink->store, task);
    sink->tracks.items[task]->has_ended = true;
    if (!sink->tracks.items[task]->held.events.count)
        drop_track(&sink->tracks.items[task]);
}

void sink_settle(struct sink *sink, uint64_t time)
{
    if (!sink->schedule.rules)
        return;
    schedule_settle(&sink->schedule, time);
    size_t kept = 0;
    vector_each (task, &sink->waiting) {
        struct track **track = &sink->tracks.items[*task];
        SCOPED(call_buffer) struct call_buffer all = (*track)->held;
        (*track)->held = (struct call_buffer){0};
        size_t count = vector_count_up_to(&all.events, time, time);
        pass_on(sink, (struct call_batch){all.events.items, count, all.notes.items, *task});
        for (size_t i = count; i < all.events.count; i++)
            call_buffer_add(&(*track)->held, all.events.items[i], all.notes.items);
        if (count < all.events.count)
            sink->waiting.items[kept++] = *task;
        else if ((*track)->has_ended)
            drop_track(track);
    }
    sink->waiting.count = kept;
}

bool sink_is_closed(const struct sink *sink)
{
    return store_is_closed(sink->store) || schedule_has_finished(&sink->schedule);
}
