#include "model/filter.h"

void filter_init(struct filter *filter, struct rules *rules, const struct schedule *schedule, bool weighs)
{
    *filter = (struct filter){.prunes = rules_prune(rules), .weighs = weighs, .window.schedule = schedule};
    prune_init(&filter->prune, rules, weighs ? 1 : rules->time);
}

void filter_fini(struct filter *filter)
{
    prune_fini(&filter->prune);
    window_fini(&filter->window);
    call_buffer_fini(&filter->weighed);
    call_buffer_fini(&filter->unswitched);
}

static struct call_batch weigh(struct filter *filter, struct call_batch batch)
{
    struct rules *rules = filter->prune.rules;
    call_buffer_clear(&filter->weighed);
    vector_append(&filter->weighed.events, batch.events, batch.count);
    vector_each (event, &filter->weighed.events) {
        event->time = filter->weight;
        if (call_kind(event->code) != CALL_ENTER) {
            event->note = call_is_entry(event->code) ? 0 : event->note; // an earlier time is no weight
            continue;
        }
        struct rule rule = rules_of_call(rules, event, batch.notes);
        int64_t argument = 0;
        if (rule.actions & ACTION_WEIGHT)
            rules_argument(rules, call_function(event->code), notes_of(batch.notes, event->note), rule.weight_argument,
                           &argument);
        filter->weight += (uint64_t)MAX(argument, 0);
    }
    batch.events = filter->weighed.events.items;
    return batch;
}

// Several views always hide context switches. Few batches have any, so this is much quicker than pruning.
static struct call_batch drop_switches(struct filter *filter, struct call_batch batch)
{
    const struct rules *rules = filter->prune.rules;
    const struct call_event *event = batch.events, *end = event + batch.count;
    uint32_t first = call_code(CALL_EXIT, rules->first_switch), span = call_code(CALL_EXIT, rules->switch_span);
    while (event < end && LIKELY(event->code - first >= span))
        event++;
    if (event == end && !filter->switch_depth)
        return batch;
    struct call_event *start = vector_reserve(&filter->unswitched.events, batch.count), *out = start;
    for (event = batch.events; event < end; event++)
        if (UNLIKELY(filter->switch_depth))
            filter->switch_depth += call_is_entry(event->code) ? 1 : -1UL;
        else if (UNLIKELY(event->code - first < span) && call_is_entry(event->code) &&
                 rules->hides_off_cpu[catalog_function(rules->catalog, call_function(event->code))->off_cpu])
            filter->switch_depth = 1;
        else
            *out++ = *event;
    return (struct call_batch){start, (size_t)(out - start), batch.notes, batch.task};
}

struct call_batch filter_batch(struct filter *filter, struct call_batch batch)
{
    if (filter->prune.rules->switch_span)
        batch = drop_switches(filter, batch);
    // A call's duration is judged whole, before a window cuts it. Weights take the place of times, so they come after.
    if (filter->prunes && !filter->weighs)
        batch = prune_batch(&filter->prune, batch);
    if (filter->window.schedule)
        batch = window_batch(&filter->window, batch);
    return filter->weighs ? prune_batch(&filter->prune, weigh(filter, batch)) : batch;
}
