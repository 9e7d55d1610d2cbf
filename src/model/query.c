#include "model/query.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/workers.h"
#include "model/explain.h"
#include "model/filter.h"
#include "model/sample_calls.h"
#include "model/ticks.h"

struct filtered_source {
    struct call_source source;
    struct query *query;
    struct call_source *inner;
    uint32_t task; // that the filter is for
    struct filter filter;
};

static struct error *observe(struct schedule *schedule, struct call_source *source)
{
    for (struct call_batch batch;;) {
        TRY(source->read(source, &batch));
        if (!batch.count)
            return NULL;
        schedule_observe(schedule, batch);
    }
}

static struct error *make_schedule(struct query *query)
{
    struct recording *recording = query->recording;
    query->schedule = NEW(struct schedule);
    schedule_init(query->schedule, query->rules, recording_origin(recording));
    for (uint32_t task = 0; (query->rules->actions & ACTIONS_THAT_SWITCH) && task < recording->tasks.count; task++) {
        SCOPED(call_source) struct call_source *source = NULL;
        TRY(recording->reader->open_calls(recording, task, &source));
        TRY(observe(query->schedule, source));
    }
    schedule_settle(query->schedule, UINT64_MAX);
    return NULL;
}

static struct error *check_tids(const struct query *query)
{
    vector_each (tid, &query->rules->tids) {
        bool is_there = false;
        vector_each (task, &query->recording->tasks)
            is_there |= task->tid == *tid;
        if (!is_there)
            return error_new("--tid: %s has no task %d; 'calltrie info --task' lists them", query->recording->path,
                             *tid);
    }
    return NULL;
}

static bool has_argument(const struct catalog *catalog, const struct function *function, unsigned number)
{
    for (size_t i = 0; i < function->argument_count; i++)
        if (catalog->types.items[function->first_type + i].number == number)
            return true;
    return false;
}

// A condition or a weight is no use unless the recording has its argument.
static struct error *check_argument(const struct query *query, const struct trigger *trigger, unsigned number)
{
    const struct catalog *catalog = &query->recording->catalog;
    bool has_function = false;
    for (function_id id = 0; number && id < catalog->functions.count; id++) {
        SCOPED(subject) struct subject subject = rules_subject(query->rules, id);
        if (!pattern_matches(&trigger->pattern, &subject))
            continue;
        if (has_argument(catalog, catalog_function(catalog, id), number))
            return NULL;
        has_function = true;
    }
    if (!has_function)
        return NULL;
    return error_new("%s: %s does not hold arg%u of '%s'; record it with -A '%s@arg%u'", trigger->option,
                     query->recording->path, number, trigger->pattern.text, trigger->pattern.text, number);
}

static struct error *check_summary(struct recording *recording, const struct rules *rules)
{
    if (rules->time || (rules->actions & ACTION_TIME))
        TRY(recording_need_calls(recording, "a filter by duration"));
    if (schedule_is_needed(rules))
        TRY(recording_need_calls(recording, "a span of time"));
    if (rules_read_arguments(rules))
        TRY(recording_need_calls(recording, "a filter by argument"));
    if (rules->actions & (ACTION_CALLER | ACTION_THROUGH))
        recording_warn(recording, "in a summary, a caller shows all its calls on the path, not only those that led to "
                                  "the function; give the filter to 'record' for those");
    return NULL;
}

struct error *query_create(struct recording *recording, const struct filter_options *options,
                           const struct notices *notices, struct query **out)
{
    SCOPED(query) struct query *query = NEW(struct query);
    query->recording = recording;
    TRY(rules_create(options, &recording->catalog, &query->rules));
    struct rules *rules = query->rules;
    if (recording->unit == UNIT_PLAIN && recording->frequency)
        rules_count_ticks(rules, recording->frequency);
    if (recording->samples)
        TRY(samples_fold(recording->samples, rules));
    if (recording->is_summary)
        TRY(check_summary(recording, rules));
    TRY(check_tids(query));
    vector_each (trigger, &rules->triggers) {
        TRY(check_argument(query, trigger, trigger->condition.argument));
        TRY(check_argument(query, trigger, trigger->rule.weight_argument));
    }
    if ((rules->actions & ACTION_WEIGHT) && (rules->time || (rules->actions & ACTION_TIME)))
        return error_new("--weight takes the place of time, so it does not go with -t or time=");
    query->unit = rules->actions & ACTION_WEIGHT ? UNIT_PLAIN : recording->unit;
    if (rules->locations.count)
        catalog_find_sources(&recording->catalog, notices);
    if (schedule_is_needed(rules) && !recording->samples)
        TRY(make_schedule(query));
    *out = MOVE(query);
    return NULL;
}

void query_destroy(struct query *query)
{
    if (!query)
        return;
    if (query->schedule)
        schedule_fini(query->schedule);
    free(query->schedule);
    rules_destroy(query->rules);
    free(query);
}

uint64_t query_frequency(const struct query *query)
{
    if (query->rules->actions & ACTION_WEIGHT)
        return 0;
    return query->unit == UNIT_NANOSECONDS ? SECOND : query->recording->frequency;
}

bool query_changes_calls(const struct query *query)
{
    return rules_prune(query->rules) || query->rules->switch_span || query->schedule || query->rules->actions;
}

bool query_is_filtered(const struct query *query)
{
    return query_changes_calls(query) || query->rules->tids.count;
}

struct error *query_choose_functions(const struct query *query, const char *what, const char *text, bool **out)
{
    struct recording *recording = query->recording;
    struct pattern pattern;
    TRY(pattern_init(&pattern, what, text, NULL, query->rules->syntax));
    *out = NEW_ARRAY(bool, recording->catalog.functions.count);
    bool has_any = false;
    for (function_id id = 0; id < recording->catalog.functions.count; id++) {
        SCOPED(subject) struct subject subject = rules_subject(query->rules, id);
        has_any |= (*out)[id] = pattern_matches(&pattern, &subject);
    }
    pattern_fini(&pattern);
    if (has_any)
        return NULL;
    SCOPED(memory) char *near = explain_near_names(&recording->catalog, text);
    return error_new("%s: no function of %s matches '%s'%s", what, recording->path, text,
                     recording->lacks_names ? "; -m PROGRAM gives them names" : near);
}

bool query_has_task(const struct query *query, uint32_t task)
{
    return rules_keep_task(query->rules, query->recording->tasks.items[task].tid);
}

void query_init_filter(const struct query *query, struct filter *filter)
{
    filter_init(filter, query->rules, query->schedule, query->rules->actions & ACTION_WEIGHT);
}

static struct error *read_filtered(struct call_source *source, struct call_batch *out)
{
    struct filtered_source *self = (struct filtered_source *)source;
    do {
        TRY(self->inner->read(self->inner, out));
        if (!out->count)
            return NULL;
        progress_add(out->count);
        if (out->task != self->task) {
            filter_fini(&self->filter);
            query_init_filter(self->query, &self->filter);
            self->task = out->task;
        }
        *out = filter_batch(&self->filter, *out);
    } while (!out->count);
    self->query->has_found_calls = true;
    return NULL;
}

static void destroy_filtered(struct call_source *source)
{
    struct filtered_source *self = (struct filtered_source *)source;
    call_source_destroy(self->inner);
    filter_fini(&self->filter);
    free(self);
}

static struct call_source *add_filter(struct query *query, struct call_source *inner)
{
    struct filtered_source *self = NEW(struct filtered_source);
    *self = (struct filtered_source){
        .source = {read_filtered, destroy_filtered}, .query = query, .inner = inner, .task = UINT32_MAX};
    return &self->source;
}

struct error *query_open_task(struct query *query, uint32_t task, struct call_source **out)
{
    struct call_source *inner = NULL;
    TRY(query->recording->reader->open_calls(query->recording, task, &inner));
    *out = add_filter(query, inner);
    return NULL;
}

// The unfiltered calls of a query's tasks, one task after another.
struct chain {
    struct call_source source;
    const struct query *query;
    uint32_t next_task;
    struct call_source *current;
};

static struct error *read_chain(struct call_source *source, struct call_batch *out)
{
    struct chain *chain = (struct chain *)source;
    struct recording *recording = chain->query->recording;
    for (*out = (struct call_batch){0}; !out->count;) {
        if (chain->current) {
            TRY(chain->current->read(chain->current, out));
            if (!out->count)
                call_source_destroy(MOVE(chain->current));
        } else if (chain->next_task == recording->tasks.count) {
            break;
        } else if (query_has_task(chain->query, chain->next_task++)) {
            TRY(recording->reader->open_calls(recording, chain->next_task - 1, &chain->current));
        }
    }
    return NULL;
}

static void destroy_chain(struct call_source *source)
{
    call_source_destroy(((struct chain *)source)->current);
    free(source);
}

struct call_source *query_open_in_turn(struct query *query)
{
    struct chain *chain = NEW(struct chain);
    *chain = (struct chain){{read_chain, destroy_chain}, query};
    return add_filter(query, &chain->source);
}

size_t query_worker_count(const struct query *query)
{
    enum { LEAST_SHARE = WORK_SIZE(256 << 10) };
    uint64_t size = 0;
    for (uint32_t task = 0; task < query->recording->tasks.count; task++)
        size += query_has_task(query, task) ? query->recording->tasks.items[task].data_size : 0;
    return MIN(workers_count(query->recording->jobs), size / LEAST_SHARE + 1);
}
