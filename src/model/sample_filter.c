#include "model/sample_filter.h"

struct error *sample_filter_init(struct sample_filter *filter, struct samples *samples, struct rules *rules)
{
    *filter = (struct sample_filter){.samples = samples, .rules = rules, .prunes = rules_prune(rules)};
    prune_init(&filter->prune, rules, 0);
    samples->wants_lines |= rules->locations.count != 0;
    const char *path = samples->recording->path;
    bool needs_calls = rules->starts_off || (rules->actions & (ACTIONS_THAT_SWITCH | ACTION_WEIGHT | ACTION_TIME));
    vector_each (trigger, &rules->triggers)
        needs_calls |= trigger->condition.argument != 0;
    if (needs_calls)
        return error_new("%s holds samples, and --weight, --trace, conditions and the triggers time=, trace_on, "
                         "trace_off and finish need each call; 'calltrie record' makes a trace",
                         path);
    if ((rules->from.is_given || rules->until.is_given) && !samples->has_times)
        return error_new("-r: the samples of %s have no times", path);
    return NULL;
}

void sample_filter_fini(struct sample_filter *filter)
{
    prune_fini(&filter->prune);
    vector_fini(&filter->calls);
    vector_fini(&filter->shown);
}

bool sample_filter_is_needed(const struct sample_filter *filter)
{
    const struct rules *rules = filter->rules;
    return filter->prunes || rules->tids.count || rules->from.is_given || rules->until.is_given;
}

static bool is_in_range(struct sample_filter *filter, uint64_t time)
{
    const struct moment *from = &filter->rules->from, *until = &filter->rules->until;
    filter->origin = filter->has_origin ? filter->origin : time;
    filter->has_origin = true;
    uint64_t elapsed = time - MIN(time, filter->origin);
    return (!from->is_given || (from->is_elapsed ? elapsed : time) >= from->time) &&
           (!until->is_given || (until->is_elapsed ? elapsed : time) <= until->time);
}

uint32_t sample_filter_apply(struct sample_filter *filter, const struct sample *sample, const place_id **frames)
{
    const struct samples *samples = filter->samples;
    if (!is_in_range(filter, sample->time) ||
        !rules_keep_task(filter->rules, samples->threads.items[sample->thread].tid))
        return 0;
    size_t depth = sample->depth;
    if (!filter->prunes)
        return sample->depth;
    // An entry's time is its level, which tells afterwards whose it is.
    struct call_event *calls = vector_reserve(&filter->calls, 2 * depth);
    for (size_t level = 0; level < depth; level++) {
        function_id function = samples->places.items[(*frames)[depth - 1 - level]].function;
        calls[level] = (struct call_event){level, call_code(CALL_ENTER, function), 0};
        calls[depth + level] = (struct call_event){depth, CALL_EXIT, 0};
    }
    struct call_batch kept = prune_batch(&filter->prune, (struct call_batch){.events = calls, .count = 2 * depth});
    size_t count = kept.count / 2;
    place_id *shown = vector_reserve(&filter->shown, count);
    for (size_t i = 0; i < count; i++)
        shown[count - 1 - i] = (*frames)[depth - 1 - kept.events[i].time];
    *frames = shown;
    return (uint32_t)count;
}
