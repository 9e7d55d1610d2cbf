#include "model/latency.h"

#include "model/summed.h"

// The series of each is its function.
typedef void whole_call_consumer(void *context, const struct series_value *calls, size_t count);
// The same for a summary, path by path. `buckets` is for summed_next().
typedef void summed_consumer(void *context, uint32_t task, function_id function, const struct summed *summed,
                             struct cursor buckets);

struct histograms {
    struct map *counts;
    const uint8_t *groups;
};

struct recursion {
    uint32_t depth;
    bool has_recursed;
};

struct walk {
    // Entries. That of a resumed call is moved back by its earlier time. The first is spare.
    VECTOR(struct call_event) stack;
    VECTOR(struct series_value) calls;
    struct recursion *recursions; // by function; NULL unless only those are wanted
    whole_call_consumer *consume;
    void *context;
    // In place of a consumer, one of these. Each thread fills its own share.
    struct quantiles *whole, *share;
    size_t share_count;
    const struct histograms *histograms;
    struct map own_counts;
};

static void step_slowly(struct walk *walk, const struct call_event *event, const uint8_t *notes)
{
    if (call_is_entry(event->code)) {
        struct call_event *entry = vector_push(&walk->stack, *event);
        if (call_kind(event->code) == CALL_RESUMED)
            entry->time -= notes_earlier_time(notes_of(notes, event->note));
        struct recursion *recursion = walk->recursions ? &walk->recursions[call_function(event->code)] : NULL;
        if (recursion && recursion->depth++)
            recursion->has_recursed = true;
        return;
    }
    const struct call_event *entry = &walk->stack.items[--walk->stack.count];
    bool counts =
        call_kind(entry->code) != CALL_INHERITED && (event->code == CALL_EXIT || event->code == CALL_INFERRED);
    if (walk->recursions) {
        struct recursion *recursion = &walk->recursions[call_function(entry->code)];
        counts &= recursion->has_recursed;
        recursion->has_recursed &= --recursion->depth > 0;
    }
    if (counts)
        vector_push(&walk->calls, (struct series_value){event->time - entry->time, call_function(entry->code)});
}

// Does the work of both an entry and an exit, and keeps that which applies: a branch would be mispredicted.
// Returns the first event that it leaves to step_slowly().
static const struct call_event *step_quickly(struct walk *walk, const struct call_event *event,
                                             const struct call_event *end)
{
    struct call_event *top = vector_reserve(&walk->stack, (size_t)(end - event) + 1) - 1;
    struct series_value *out = vector_reserve(&walk->calls, (size_t)(end - event) + 1);
    for (; event < end; event++) {
        uint32_t is_entry = call_is_entry(event->code);
        if (UNLIKELY((event->code | (top->code & (is_entry - 1))) & CALL_UNUSUAL))
            break;
        *out = (struct series_value){event->time - top->time, call_function(top->code)};
        out += 1 - is_entry;
        top[1] = *event;
        top += (ptrdiff_t)is_entry * 2 - 1;
    }
    walk->stack.count = (size_t)(top - walk->stack.items) + 1;
    walk->calls.count = (size_t)(out - walk->calls.items);
    return event;
}

static void find_calls(struct walk *walk, struct call_batch batch)
{
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (!walk->recursions && (event = step_quickly(walk, event, end)) == end)
            break;
        step_slowly(walk, event, batch.notes);
    }
}

static void *begin_walk(void *pattern)
{
    struct walk *walk = NEW(struct walk);
    *walk = *(const struct walk *)pattern;
    walk->share = walk->whole ? quantiles_create_share(walk->whole, walk->share_count) : NULL;
    vector_extend(&walk->stack, 1);
    return walk;
}

static void add_to_shares(struct walk *walk, uint32_t task)
{
    if (walk->consume)
        return;
    if (walk->share) {
        quantiles_add_all(walk->share, walk->calls.items, walk->calls.count);
    } else {
        size_t group = walk->histograms->groups ? walk->histograms->groups[task] : 0;
        vector_each (call, &walk->calls)
            ++*map_put(&walk->own_counts, histogram_key(group, call->series, bucket_of(call->value)));
    }
    walk->calls.count = 0;
}

static void fold(void *context, const struct call_slice *slice)
{
    struct walk *walk = context;
    walk->stack.count = slice->kept + 1;
    find_calls(walk, slice->opened);
    for (struct call_batch rest = slice->batch; rest.count;) {
        find_calls(walk, call_batch_take(&rest, CALL_BATCH_SIZE));
        add_to_shares(walk, rest.task);
    }
}

static void give_calls(void *context)
{
    struct walk *walk = context;
    if (walk->consume)
        walk->consume(walk->context, walk->calls.items, walk->calls.count);
    walk->calls.count = 0;
}

static void end_walk(void *context)
{
    struct walk *walk = context;
    if (walk->share)
        quantiles_merge(walk->whole, walk->share);
    map_each (entry, &walk->own_counts)
        *map_put(walk->histograms->counts, entry->key) += entry->value;
    map_fini(&walk->own_counts);
    vector_fini(&walk->stack);
    vector_fini(&walk->calls);
    free(walk);
}

static const struct folding folding = {begin_walk, fold, give_calls, end_walk};

static void consume_events(void *walk, struct call_batch batch)
{
    find_calls(walk, batch);
    add_to_shares(walk, batch.task);
    give_calls(walk);
}

// Each thread's walk starts as `pattern`.
static struct error *walk_calls(struct query *query, bool only_recursive, struct walk pattern)
{
    TRY(recording_need_calls(query->recording, only_recursive ? "--recursive-calls-only" : "this view"));
    if (!only_recursive)
        return query_fold(query, &folding, &pattern);
    // The open calls do not tell whether a function has recursed since it was entered, so this goes in order.
    SCOPED(memory)
    struct recursion *recursions = pattern.recursions =
        NEW_ARRAY(struct recursion, query->recording->catalog.functions.count);
    struct walk *walk = begin_walk(&pattern);
    struct error *error = query_by_task(query, consume_events, walk);
    end_walk(walk);
    return error;
}

struct path_walk {
    VECTOR(function_id) stack;
    summed_consumer *consume;
    void *context;
};

static void consume_paths(void *context, struct call_batch batch)
{
    struct path_walk *walk = context;
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        if (call_is_entry(event->code)) {
            vector_push(&walk->stack, call_function(event->code));
            continue;
        }
        struct cursor buckets;
        struct summed summed = summed_read(event, batch.notes, &buckets);
        function_id function = walk->stack.items[--walk->stack.count];
        if (summed.totals[SERIES_ENDED].count)
            walk->consume(walk->context, batch.task, function, &summed, buckets);
    }
}

static struct error *walk_paths(struct query *query, summed_consumer *consume, void *context)
{
    struct path_walk walk = {.consume = consume, .context = context};
    struct error *error = query_by_task(query, consume_paths, &walk);
    vector_fini(&walk.stack);
    return error;
}

static void count_path(void *context, uint32_t task, function_id function, const struct summed *summed,
                       struct cursor buckets)
{
    const struct histograms *histograms = context;
    size_t group = histograms->groups ? histograms->groups[task] : 0;
    for (struct summed_run run = {0}; summed_next(summed, &buckets, &run) && run.at.series == SERIES_ENDED;)
        if (run.at.count)
            *map_put(histograms->counts, histogram_key(group, function, bucket_of(run.duration))) += run.at.count;
}

struct error *latency_count_buckets(struct query *query, bool only_recursive, const uint8_t *groups, struct map *out)
{
    struct histograms histograms = {out, groups};
    return query->recording->is_summary && !only_recursive
               ? walk_paths(query, count_path, &histograms)
               : walk_calls(query, only_recursive, (struct walk){.histograms = &histograms});
}

static void add_path(void *context, uint32_t task, function_id function, const struct summed *summed,
                     struct cursor buckets)
{
    (void)task;
    const struct latencies *latencies = context;
    const struct spread *spread = &summed->totals[SERIES_ENDED];
    series_sums_merge(&latencies->rows[function],
                      (struct series_sums){spread->sum, spread->count, spread->least, spread->most});
    for (struct summed_run run = {0}; summed_next(summed, &buckets, &run) && run.at.series == SERIES_ENDED;)
        quantiles_add_many(latencies->quantiles, function, run.duration, run.at.count);
}

static void add_calls(void *quantiles, const struct series_value *calls, size_t count)
{
    quantiles_add_all(quantiles, calls, count);
}

static struct error *measure_paths(struct latencies *latencies, struct query *query)
{
    do {
        memset(latencies->rows, 0, query->recording->catalog.functions.count * sizeof(*latencies->rows));
        TRY(walk_paths(query, add_path, latencies));
    } while (quantiles_need_pass(latencies->quantiles));
    return NULL;
}

struct error *latencies_init(struct latencies *latencies, struct query *query, bool only_recursive)
{
    size_t function_count = query->recording->catalog.functions.count;
    struct quantiles *quantiles = quantiles_create(0);
    *latencies = (struct latencies){NEW_ARRAY(struct series_sums, function_count), quantiles};
    if (query->recording->is_summary && !only_recursive)
        return measure_paths(latencies, query);
    struct walk in_turn = {.consume = add_calls, .context = quantiles};
    struct walk shared = {.whole = quantiles, .share_count = query_worker_count(query)};
    TRY(walk_calls(query, only_recursive, only_recursive ? in_turn : shared));
    while (quantiles_need_pass(quantiles))
        TRY(walk_calls(query, only_recursive, in_turn));
    for (function_id id = 0; id < function_count; id++)
        latencies->rows[id] = quantiles_sums(quantiles, id);
    return NULL;
}

void latencies_fini(struct latencies *latencies)
{
    free(latencies->rows);
    quantiles_destroy(latencies->quantiles);
}
