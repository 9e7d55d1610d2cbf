#include "model/tally.h"

#include "model/naming.h"
#include "model/summed.h"

// ---- The durations of single calls, which are seen in order ----

struct frame {
    uint64_t start, callees;
    uint64_t earlier; // how long it ran before it was resumed; NOT_WHOLE if its start was not seen
    uint32_t row;
};

#define NOT_WHOLE UINT64_MAX

struct walk {
    struct tally *tally;
    struct catalog *catalog;
    bool wants_durations;
    struct naming rows;
    VECTOR(struct frame) stack; // the first frame stands for the task
};

static void walk_fini(struct walk *walk)
{
    naming_fini(&walk->rows);
    vector_fini(&walk->stack);
}
SCOPE_FINISHES(walk)

static void add_summed(struct tally *tally, uint32_t index, const struct call_event *exit, const uint8_t *notes)
{
    struct cursor buckets;
    struct summed summed = summed_read(exit, notes, &buckets);
    struct tally_row *row = &tally->rows.items[index];
    for (size_t series = 0; series < SERIES_COUNT; series++)
        spread_merge(&row->totals, summed.totals[series]);
    spread_merge(&row->selves, summed.selves);
    for (struct summed_run run = {0}; tally->quantiles && summed_next(&summed, &buckets, &run);)
        quantiles_add_many(tally->quantiles, index, run.duration, run.at.count);
}

static void add_duration(struct tally *tally, const struct frame *frame, const struct call_event *exit)
{
    uint64_t duration = exit->time - frame->start;
    struct tally_row *row = &tally->rows.items[frame->row];
    spread_add(&row->totals, frame->earlier + duration);
    spread_add(&row->selves, duration - frame->callees);
    if (tally->quantiles)
        quantiles_add(tally->quantiles, frame->row, frame->earlier + duration);
}

static uint64_t earlier_time(const struct call_event *entry, const uint8_t *notes)
{
    return call_kind(entry->code) == CALL_ENTER     ? 0
           : call_kind(entry->code) == CALL_RESUMED ? notes_earlier_time(notes_of(notes, entry->note))
                                                    : NOT_WHOLE;
}

// Each function has its row by now.
static void add_durations(void *context, struct call_batch batch)
{
    struct walk *walk = context;
    struct frame *top = vector_reserve(&walk->stack, batch.count) - 1;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code)) {
            uint32_t row = naming_number(&walk->rows, walk->catalog, call_function(event->code));
            *++top = (struct frame){event->time, 0, earlier_time(event, batch.notes), row};
            continue;
        }
        if (UNLIKELY(top->row >= walk->tally->rows.count)) // the file has changed since the first pass
            vector_extend(&walk->tally->rows, top->row + 1UL);
        if (UNLIKELY(event->code == CALL_SUMMED))
            add_summed(walk->tally, top->row, event, batch.notes);
        else if (top->earlier != NOT_WHOLE && event->code != CALL_SUSPENDED)
            add_duration(walk->tally, top, event);
        top[-1].callees += event->time - top->start;
        top--;
    }
    walk->stack.count = (size_t)(top - walk->stack.items) + 1;
}

// ---- Counts and sums, by several threads ----

// A span of time is taken away where it begins and added where it ends, so it does not matter which folder sees which.
struct sums {
    uint64_t calls, total, self;
    uint64_t active; // how many times it is on the stack now
};

struct folder {
    struct walk *walk;
    struct naming naming;
    VECTOR(struct sums) sums; // first for the time outside all calls, then by name
    VECTOR(uint32_t) stack;   // of indexes of those
    VECTOR(uint32_t) idle;    // the ones that stand for time off the processor
    size_t names_given;
    struct call_batch batch; // the last
    struct tally_task task;  // of that
};

static void *begin_folder(void *context)
{
    struct folder *folder = NEW(struct folder);
    folder->walk = context;
    vector_extend(&folder->naming.numbers, folder->walk->catalog->functions.count);
    vector_extend(&folder->sums, 1);
    vector_extend(&folder->stack, 1);
    return folder;
}

static __attribute__((noinline)) uint32_t index_of(struct folder *folder, function_id function)
{
    uint32_t index = naming_number(&folder->naming, folder->walk->catalog, function) + 1;
    if (index == folder->sums.count && catalog_function(folder->walk->catalog, function)->off_cpu)
        vector_push(&folder->idle, index);
    vector_extend(&folder->sums, index + 1UL);
    return index;
}

static void resume(struct folder *folder, const struct call_slice *slice)
{
    while (folder->stack.count > slice->kept + 1)
        folder->sums.items[folder->stack.items[--folder->stack.count]].active--;
    for (size_t i = 0; i < slice->opened.count; i++) {
        uint32_t index = *vector_push(&folder->stack, index_of(folder, call_function(slice->opened.events[i].code)));
        folder->sums.items[index].active++;
    }
}

// Returns how many calls an unusual event counts for, besides the one that each entry is taken for.
static __attribute__((noinline)) uint64_t count_others(struct sums *own, const struct call_event *event,
                                                       const uint8_t *notes)
{
    uint64_t more = event->code == CALL_SUMMED ? summed_read(event, notes, &(struct cursor){0}).calls - 1
                                               : -(uint64_t)call_is_entry(event->code);
    own->calls += more;
    return more;
}

static void add_sums(struct folder *folder, struct call_batch batch)
{
    size_t depth = folder->stack.count;
    uint32_t *top = vector_reserve(&folder->stack, batch.count) - 1;
    const uint32_t *indexes = folder->naming.numbers.items;
    struct sums *all = folder->sums.items, *own = &all[*top];
    uint64_t time = 0;
    folder->task.calls = 0;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        uint32_t code = event->code;
        own->self += event->time - time;
        time = event->time;
        if (!call_is_entry(code)) {
            if (UNLIKELY(code))
                folder->task.calls += count_others(own, event, batch.notes);
            if (!--own->active)
                own->total += time;
            own = &all[*--top];
            continue;
        }
        uint32_t index = indexes[call_function(code)];
        if (UNLIKELY(!index)) {
            index = index_of(folder, call_function(code));
            all = folder->sums.items;
            own = &all[*top];
        }
        struct sums *called = &all[index];
        called->calls++;
        if (UNLIKELY(code & CALL_UNUSUAL))
            folder->task.calls += count_others(called, event, batch.notes);
        if (event + 1 < end && event[1].code == CALL_EXIT) { // half of all calls, and they need no frame
            uint64_t duration = (++event)->time - time;
            time = event->time;
            called->self += duration;
            called->total += called->active ? 0 : duration;
            continue;
        }
        *++top = index;
        own = called;
        if (!own->active++)
            own->total -= time;
    }
    own->self -= time;
    folder->stack.count = (size_t)(top - folder->stack.items) + 1;
    folder->task.calls += (batch.count + folder->stack.count - depth) / 2;
}

static uint64_t idle_so_far(const struct folder *folder)
{
    uint64_t time = 0;
    vector_each (index, &folder->idle)
        time += folder->sums.items[*index].self;
    return time;
}

static void fold(void *context, const struct call_slice *slice)
{
    struct folder *folder = context;
    resume(folder, slice);
    uint64_t idle = idle_so_far(folder);
    folder->sums.items->self = 0;
    add_sums(folder, folder->batch = slice->batch);
    folder->task.total = -folder->sums.items->self;
    folder->task.idle = idle_so_far(folder) - idle;
}

static void gather(void *context)
{
    struct folder *folder = context;
    struct walk *walk = folder->walk;
    for (; folder->names_given < folder->naming.firsts.count; folder->names_given++) {
        function_id function = folder->naming.firsts.items[folder->names_given];
        if (naming_number(&walk->rows, walk->catalog, function) == walk->tally->rows.count)
            vector_push(&walk->tally->rows, (struct tally_row){.function = function});
    }
    struct tally_task *task = &walk->tally->tasks[folder->batch.task], more = folder->task;
    *task = (struct tally_task){task->calls + more.calls, task->total + more.total, task->idle + more.idle};
    if (walk->wants_durations)
        add_durations(walk, folder->batch);
}

static void end_folder(void *context)
{
    struct folder *folder = context;
    struct walk *walk = folder->walk;
    for (size_t i = 0; i < folder->names_given; i++) {
        struct tally_row *row =
            &walk->tally->rows.items[naming_number(&walk->rows, walk->catalog, folder->naming.firsts.items[i])];
        const struct sums *sums = &folder->sums.items[i + 1];
        row->calls += sums->calls;
        row->total += sums->total;
        row->self += sums->self;
    }
    naming_fini(&folder->naming);
    vector_fini(&folder->sums);
    vector_fini(&folder->stack);
    vector_fini(&folder->idle);
    free(folder);
}

struct error *tally_init(struct tally *tally, struct query *query, const struct tally_options *options)
{
    static const struct folding folding = {begin_folder, fold, gather, end_folder};
    struct recording *recording = query->recording;
    *tally = (struct tally){.tasks = NEW_ARRAY(struct tally_task, recording->tasks.count),
                            .quantiles = options->wants_quantiles ? quantiles_create(0) : NULL};
    SCOPED(walk) struct walk walk = {tally, &recording->catalog, options->wants_spreads || options->wants_quantiles};
    vector_extend(&walk.stack, 1);
    TRY(query_fold(query, &folding, &walk));
    while (tally->quantiles && quantiles_need_pass(tally->quantiles)) {
        vector_each (row, &tally->rows)
            row->totals = row->selves = (struct spread){0};
        TRY(query_by_task(query, add_durations, &walk));
    }
    return NULL;
}

void tally_fini(struct tally *tally)
{
    vector_fini(&tally->rows);
    free(tally->tasks);
    quantiles_destroy(tally->quantiles);
}
