#include "model/recording.h"

#include "base/clock.h"
#include "model/samples.h"
#include "model/ticks.h"

struct recording *recording_create(const char *path)
{
    struct recording *recording = NEW(struct recording);
    recording->path = string_pool_add(&recording->pool, path);
    return recording;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->reader)
        recording->reader->destroy(recording->reader);
    samples_destroy(recording->samples);
    catalog_fini(&recording->catalog);
    vector_fini(&recording->tasks);
    vector_fini(&recording->facts);
    vector_fini(&recording->warnings);
    string_pool_fini(&recording->pool);
    string_pool_fini(&recording->labels);
    free(recording);
}

void recording_add_fact(struct recording *recording, enum fact_group group, const char *key, const char *value)
{
    struct string_pool *pool = &recording->pool;
    vector_push(&recording->facts, (struct fact){group, string_pool_add(pool, key), string_pool_add(pool, value)});
}

const char *recording_fact(const struct recording *recording, const char *key)
{
    vector_each (fact, &recording->facts)
        if (strcmp(fact->key, key) == 0)
            return fact->value;
    return NULL;
}

struct error *recording_need_calls(const struct recording *recording, const char *what)
{
    if (!recording->is_summary)
        return NULL;
    return error_new("%s is a summary, which keeps totals for each call path but not the single calls that %s needs",
                     recording->path, what);
}

uint64_t recording_origin(const struct recording *recording)
{
    uint64_t origin = recording->tasks.count ? UINT64_MAX : 0;
    vector_each (task, &recording->tasks)
        origin = MIN(origin, task->start);
    return origin;
}

void recording_count_nanoseconds(struct recording *recording)
{
    if (recording->unit != UNIT_PLAIN || !recording->frequency)
        return;
    struct tick_length length = tick_length_at(recording->frequency);
    vector_each (task, &recording->tasks)
        if (ticks_to_nanoseconds(task->end, length) == UINT64_MAX)
            return;
    recording->unit = UNIT_NANOSECONDS;
    vector_each (task, &recording->tasks) {
        task->start = ticks_to_nanoseconds(task->start, length);
        task->end = ticks_to_nanoseconds(task->end, length);
    }
}

void recording_scale_times(const struct recording *recording, struct call_buffer *buffer, size_t first)
{
    if (recording->unit != UNIT_NANOSECONDS || recording->frequency == SECOND)
        return;
    struct tick_length length = tick_length_at(recording->frequency);
    struct call_event *events = buffer->events.items;
    for (size_t i = first, count = buffer->events.count; i < count; i++)
        events[i].time = ticks_to_nanoseconds(events[i].time, length);
}
