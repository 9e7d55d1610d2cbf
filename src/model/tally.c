#include "model/tally.h"

#include "model/summed.h"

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
    struct interner names;      // the ids are rows
    VECTOR(uint32_t) idle_rows; // that stand for time off the processor
    uint32_t *row_of;           // by function, plus one
    VECTOR(struct frame) stack; // the first frame stands for the task
};

static uint32_t add_row(struct walk *walk, function_id function)
{
    uint32_t row = interner_add(&walk->names, catalog_name(walk->catalog, function));
    if (row == walk->tally->rows.count && catalog_function(walk->catalog, function)->off_cpu)
        vector_push(&walk->idle_rows, row);
    if (row == walk->tally->rows.count)
        vector_push(&walk->tally->rows, (struct tally_row){.function = function});
    walk->row_of[function] = row + 1;
    return row;
}

// Returns how many calls the path has besides the one that its entry was taken for.
static uint64_t add_summed(struct tally *tally, uint32_t index, const struct call_event *exit, const uint8_t *notes)
{
    struct cursor buckets;
    struct summed summed = summed_read(exit, notes, &buckets);
    struct tally_row *row = &tally->rows.items[index];
    for (size_t series = 0; series < SERIES_COUNT; series++)
        spread_merge(&row->totals, summed.totals[series]);
    spread_merge(&row->selves, summed.selves);
    for (struct summed_run run = {0}; tally->quantiles && summed_next(&summed, &buckets, &run);)
        quantiles_add_many(tally->quantiles, index, run.duration, run.at.count);
    row->calls += summed.calls - 1;
    return summed.calls - 1;
}

static inline void add_duration(struct tally *tally, const struct frame *frame, const struct call_event *exit)
{
    if (frame->earlier == NOT_WHOLE || exit->code == CALL_SUSPENDED)
        return;
    uint64_t duration = exit->time - frame->start;
    struct tally_row *row = &tally->rows.items[frame->row];
    spread_add(&row->totals, frame->earlier + duration);
    spread_add(&row->selves, duration - frame->callees);
    if (tally->quantiles)
        quantiles_add(tally->quantiles, frame->row, frame->earlier + duration);
}

// Inlined twice, so that the usual table pays nothing for the durations.
static inline __attribute__((always_inline)) void walk_batch(struct walk *walk, struct call_batch batch,
                                                             bool wants_durations)
{
    struct tally *tally = walk->tally;
    struct frame *top = vector_reserve(&walk->stack, batch.count) - 1;
    struct tally_row *rows = tally->rows.items;
    const uint32_t *row_of = walk->row_of;
    uint64_t calls = 0;
    for (const struct call_event *event = batch.events, *end = event + batch.count; event < end; event++) {
        if (call_is_entry(event->code)) {
            uint32_t row = row_of[call_function(event->code)] - 1;
            if (UNLIKELY(row == UINT32_MAX)) {
                row = add_row(walk, call_function(event->code));
                rows = tally->rows.items;
            }
            bool is_call = call_kind(event->code) == CALL_ENTER;
            top++;
            top->start = event->time;
            top->callees = 0;
            top->row = row;
            if (wants_durations)
                top->earlier = is_call ? 0
                               : call_kind(event->code) == CALL_RESUMED
                                   ? notes_earlier_time(notes_of(batch.notes, event->note))
                                   : NOT_WHOLE;
            rows[row].active++;
            rows[row].calls += is_call;
            calls += is_call;
        } else {
            struct tally_row *row = &rows[top->row];
            uint64_t duration = event->time - top->start;
            row->self += duration - top->callees;
            row->total += --row->active ? 0 : duration;
            if (UNLIKELY(event->code == CALL_SUMMED))
                calls += add_summed(tally, top->row, event, batch.notes);
            else if (wants_durations)
                add_duration(tally, top, event);
            (--top)->callees += duration;
        }
    }
    walk->stack.count = (size_t)(top - walk->stack.items) + 1;
    tally->tasks[batch.task].calls += calls;
    tally->tasks[batch.task].total += walk->stack.items->callees;
    walk->stack.items->callees = 0;
}

static uint64_t idle_so_far(const struct walk *walk)
{
    uint64_t time = 0;
    vector_each (row, &walk->idle_rows)
        time += walk->tally->rows.items[*row].self;
    return time;
}

static void consume(void *context, struct call_batch batch)
{
    struct walk *walk = context;
    uint64_t idle = idle_so_far(walk);
    if (walk->wants_durations)
        walk_batch(walk, batch, true);
    else
        walk_batch(walk, batch, false);
    walk->tally->tasks[batch.task].idle += idle_so_far(walk) - idle;
}

struct error *tally_init(struct tally *tally, struct query *query, const struct tally_options *options)
{
    struct recording *recording = query->recording;
    *tally = (struct tally){.tasks = NEW_ARRAY(struct tally_task, recording->tasks.count),
                            .quantiles = options->wants_quantiles ? quantiles_create(0) : NULL};
    struct walk walk = {.tally = tally,
                        .catalog = &recording->catalog,
                        .wants_durations = options->wants_spreads || options->wants_quantiles,
                        .row_of = NEW_ARRAY(uint32_t, recording->catalog.functions.count)};
    vector_push(&walk.stack, (struct frame){0});
    struct error *error = NULL;
    do {
        vector_each (row, &tally->rows)
            *row = (struct tally_row){.function = row->function};
        memset(tally->tasks, 0, recording->tasks.count * sizeof(*tally->tasks));
        error = query_by_task(query, consume, &walk);
    } while (!error && tally->quantiles && quantiles_need_pass(tally->quantiles));
    interner_fini(&walk.names);
    vector_fini(&walk.stack);
    vector_fini(&walk.idle_rows);
    free(walk.row_of);
    return error;
}

void tally_fini(struct tally *tally)
{
    vector_fini(&tally->rows);
    free(tally->tasks);
    quantiles_destroy(tally->quantiles);
}
