#include "views/export/timeline.h"

#include "model/histogram.h"
#include "model/shown_samples.h"
#include "model/slices.h"
#include "views/value_text.h"

#include <inttypes.h>
#include <math.h>

enum { SPAN_COUNT = 4096 };

typedef VECTOR(struct call_event) entry_stack;

struct walk {
    const struct timeline_format *format;
    void *context;
    entry_stack *stacks; // by task
    VECTOR(function_id) functions;
    uint64_t origin, call_count;
    unsigned span_bits;
    uint64_t by_duration[BUCKET_COUNT], by_start[SPAN_COUNT];
};

static bool is_by_weight(const struct query *query, const struct timeline_format *format)
{
    return (query->rules->actions & ACTION_WEIGHT) || (query->recording->samples && format->lays_out_weights);
}

uint64_t timeline_origin(const struct query *query, const struct timeline_format *format)
{
    return is_by_weight(query, format) ? 0 : recording_origin(query->recording);
}

struct error *timeline_check(const struct query *query)
{
    if (query->recording->samples && !query->recording->samples->has_times)
        return error_new("the samples of %s have no times to make a timeline of; --format=svg and speedscope show them",
                         query->recording->path);
    return recording_need_calls(query->recording, "a timeline");
}

// Does the work of both an entry and an exit, and keeps that which applies: a branch would be mispredicted.
static void see_batch(void *context, struct call_batch batch)
{
    struct walk *walk = context;
    entry_stack *stack = &walk->stacks[batch.task];
    vector_extend(stack, 1);
    struct call_event *top = vector_reserve(stack, batch.count + 1) - 1;
    function_id *functions = vector_reserve(&walk->functions, batch.count);
    for (size_t i = 0; i < batch.count; i++) {
        struct call_event event = batch.events[i];
        uint32_t is_entry = call_is_entry(event.code);
        top[1] = event;
        functions[i] = call_function(top[is_entry].code);
        walk->by_duration[bucket_of(event.time - top->time)] += 1 - is_entry;
        walk->by_start[MIN((event.time - walk->origin) >> walk->span_bits, SPAN_COUNT - 1)] += is_entry;
        top += (ptrdiff_t)is_entry * 2 - 1;
    }
    stack->count = (size_t)(top - stack->items) + 1;
    if (stack->count == 1 && stack->capacity > 256)
        vector_fini(stack);
    walk->format->write(walk->context, batch, functions);
}

// With two digits, as an option takes it.
static char *time_text(double nanoseconds, double (*rounding)(double))
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double step = pow(10, MAX(floor(log10(MAX(nanoseconds, 1))) - 1, 0)), value = rounding(nanoseconds / step) * step;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return memory_format("%.12g%s", value, units[unit]);
}

static void warn_of_size(const struct export_job *job, const struct walk *walk)
{
    const struct timeline_format *format = walk->format;
    size_t bucket = BUCKET_COUNT, span = 0;
    for (uint64_t kept = 0; bucket && (kept += walk->by_duration[bucket - 1]) <= format->call_limit;)
        bucket--;
    for (uint64_t kept = 0; span < SPAN_COUNT && (kept += walk->by_start[span]) <= format->call_limit;)
        span++;
    SCOPED(memory) char *least = time_text(bucket_start(bucket), ceil);
    SCOPED(memory) char *end = time_text(ldexp((double)span, (int)walk->span_bits) - 1, floor);
    // For samples -t goes by the weight of a whole path, which says little about the number of slices.
    bool has_least = !job->query->recording->samples && job->query->unit == UNIT_NANOSECONDS;
    bool has_end = span && !job->query->recording->is_summary && !is_by_weight(job->query, format);
    SCOPED(memory)
    char *advice = has_least && has_end ? memory_format("-t %s or -r '~%s' would fit", least, end)
                   : has_least          ? memory_format("-t %s would fit", least)
                   : has_end            ? memory_format("-r '~%s' would fit", end)
                                        : memory_format("-D or -F leaves fewer");
    notices_say(job->notices,
                "warning: this timeline has %" PRIu64 " calls, and %s is good for about %" PRIu64 "; %s%s",
                walk->call_count, format->viewer, format->call_limit, advice, format->alternative);
}

static struct error *walk_calls(const struct export_job *job, struct walk *walk)
{
    if (job->query->recording->samples && !walk->format->lays_out_weights)
        return shown_samples_as_calls(job->query, see_batch, walk);
    return query_by_task_until(job->query, see_batch, walk, &job->out->failure);
}

struct error *timeline_write(const struct export_job *job, const struct timeline_format *format, void *context)
{
    const struct recording *recording = job->query->recording;
    SCOPED(memory) entry_stack *stacks = NEW_ARRAY(entry_stack, recording->tasks.count);
    SCOPED(memory) struct walk *walk = NEW(struct walk);
    walk->format = format;
    walk->context = context;
    walk->stacks = stacks;
    walk->origin = timeline_origin(job->query, format);
    vector_each (task, &recording->tasks)
        while ((task->end - walk->origin) >> walk->span_bits >= SPAN_COUNT)
            walk->span_bits++;
    struct error *error = walk_calls(job, walk);
    for (size_t task = 0; task < recording->tasks.count; task++)
        vector_fini(&stacks[task]);
    vector_fini(&walk->functions);
    TRY(error);
    for (size_t span = 0; span < SPAN_COUNT; span++)
        walk->call_count += walk->by_start[span];
    if (walk->call_count > format->call_limit && !job->out->failure)
        warn_of_size(job, walk);
    if (job->query->unit != UNIT_NANOSECONDS && !recording->samples && !format->lays_out_weights)
        job->notices->say("these figures are not times, so each unit is written as a nanosecond");
    return NULL;
}

const char *timeline_values(struct query *query, const struct call_event *event, const uint8_t *notes,
                            function_id function, byte_vector *room)
{
    room->count = 0;
    (call_is_entry(event->code) ? value_text_arguments : value_text_result)(room, &query->recording->catalog, function,
                                                                            notes_of(notes, event->note));
    vector_push(room, '\0');
    return room->count > 1 ? (const char *)room->items : NULL;
}

const struct task *timeline_leader(const struct recording *recording, struct map *known, const struct task *task)
{
    if (!known->entries) {
        map_grow(known);
        vector_each (other, &recording->tasks)
            if (other->pid == other->tid)
                *map_put(known, (uint32_t)other->pid) = (uintptr_t)other;
    }
    const struct task *leader = (const struct task *)map_get(known, (uint32_t)task->pid);
    return leader ? leader : task;
}
