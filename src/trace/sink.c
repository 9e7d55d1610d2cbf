#include "trace/sink.h"

struct track {
    struct filter filter;
    struct call_buffer held; // until it is known whether another task has switched tracing
    bool has_ended;
};

void sink_init(struct sink *sink, struct recording *recording, struct rules *rules, int descriptor)
{
    *sink = (struct sink){.recording = recording, .rules = rules, .writer = trace_writer_create(descriptor, recording)};
}

static void drop_track(struct track **track)
{
    if (!*track)
        return;
    filter_fini(&(*track)->filter);
    call_buffer_fini(&(*track)->held);
    free(MOVE(*track));
}

void sink_fini(struct sink *sink)
{
    vector_each (track, &sink->tracks)
        drop_track(track);
    vector_fini(&sink->tracks);
    vector_fini(&sink->waiting);
    schedule_fini(&sink->schedule);
    trace_writer_destroy(sink->writer);
}

uint32_t sink_add_task(struct sink *sink, struct task task)
{
    if (!sink->tracks.count && schedule_is_needed(sink->rules))
        schedule_init(&sink->schedule, sink->rules, task.start);
    task.name = string_pool_add(&sink->recording->pool, task.name);
    task.end = task.start;
    vector_push(&sink->recording->tasks, task);
    struct track *track = *vector_push(&sink->tracks, NEW(struct track));
    filter_init(&track->filter, sink->rules, sink->schedule.rules ? &sink->schedule : NULL, false);
    return (uint32_t)sink->tracks.count - 1;
}

void sink_rename_task(struct sink *sink, uint32_t task, const char *name)
{
    sink->recording->tasks.items[task].name = string_pool_add(&sink->recording->pool, name);
    trace_writer_update_task(sink->writer, task);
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
        trace_writer_add_calls(sink->writer, batch);
}

void sink_add_calls(struct sink *sink, struct call_batch batch)
{
    if (!sink->schedule.rules) {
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
    trace_writer_update_task(sink->writer, task);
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
    return trace_writer_has_failed(sink->writer) || schedule_has_finished(&sink->schedule);
}
