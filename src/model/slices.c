#include "model/slices.h"

#include "base/progress.h"
#include "base/workers.h"
#include "model/filter.h"

// For a source that is not sliced: how much of it makes a slice.
enum { SLICE_EVENTS = WORK_SIZE(32 << 10), SLICE_NOTES = 1 << 20 };

// What a slice does to the stack.
struct residue {
    size_t closed;          // calls that were open before it
    VECTOR(size_t) entries; // where those are that it leaves open, innermost first
};

struct worker {
    struct pass *pass;
    struct call_source *source; // of its slice, if that is to be decoded. With the last slice, it is the worker's.
    bool is_last;               // of its task
    struct call_source *part;
    struct call_buffer copy, filtered, opened; // what `slice` may refer to
    struct error *error;
    struct call_slice slice;
    struct residue residue;
    bool has_residue;
    size_t kept; // for its next slice
    void *folder;
};

struct pass {
    struct query *query;
    const struct folding *folding; // or else there is a consumer
    call_consumer *consume;
    void *context;
    const int *failure;
    struct worker *workers;
    size_t worker_count;

    // Of the stage that cuts.
    uint32_t next_task;
    struct call_source *source;

    // Of the stage that joins.
    bool has_failed, is_filtered;
    struct filter filter;
    bool has_filter;
    struct call_buffer stack; // the entries of the open calls
    bool follows_entry;

    struct error *error;
};

// ---- Cutting and decoding ----

static struct error *open_next(struct pass *pass)
{
    struct recording *recording = pass->query->recording;
    TRY(recording->reader->open_calls(recording, pass->next_task++, &pass->source));
    pass->source->may_skip_values = pass->folding && !rules_read_arguments(pass->query->rules);
    return NULL;
}

static struct error *read_some(struct call_source *source, struct call_buffer *out, bool *has_ended)
{
    for (struct call_batch batch; !*has_ended && out->events.count < SLICE_EVENTS && out->notes.count < SLICE_NOTES;) {
        TRY(source->read(source, &batch));
        call_buffer_append(out, batch);
        *has_ended = !batch.count;
    }
    return NULL;
}

static void take_slice(struct worker *worker, struct call_source *source)
{
    if (source->slicing) {
        worker->part = worker->part ? worker->part : source->slicing->create_part(source);
        worker->is_last = !source->slicing->cut(source, worker->part);
        worker->source = source;
        return;
    }
    call_buffer_clear(&worker->copy);
    worker->error = read_some(source, &worker->copy, &worker->is_last);
    worker->slice.batch = call_buffer_batch(&worker->copy, worker->pass->next_task - 1);
    if (worker->is_last)
        call_source_destroy(source);
}

static bool cut(void *context)
{
    struct worker *worker = context;
    struct pass *pass = worker->pass;
    uint32_t task_count = (uint32_t)pass->query->recording->tasks.count;
    while (!pass->source && pass->next_task < task_count && !query_has_task(pass->query, pass->next_task))
        pass->next_task++;
    if (!pass->source && pass->next_task == task_count)
        return false;
    worker->slice.batch.count = 0;
    worker->is_last = worker->has_residue = false;
    if (pass->source || !(worker->error = open_next(pass)))
        take_slice(worker, pass->source);
    if (worker->is_last)
        pass->source = NULL;
    if (worker->error) {
        call_source_destroy(MOVE(pass->source));
        pass->next_task = task_count;
    }
    return true;
}

// It stops once it has `most` of the open calls, and its count of the closed ones is then no use.
static void find_residue(struct worker *worker, size_t most)
{
    const struct call_event *events = worker->slice.batch.events;
    worker->residue.entries.count = 0;
    // Going backward: how many exits have not met their entries yet.
    int64_t waiting = 0;
    for (size_t i = worker->slice.batch.count; most && i--;)
        if (UNLIKELY((waiting += 1 - 2 * (int64_t)call_is_entry(events[i].code)) < 0)) {
            vector_push(&worker->residue.entries, i);
            waiting = 0;
            most--;
        }
    worker->residue.closed = (size_t)waiting;
    worker->has_residue = true;
}

static bool decode(void *context)
{
    struct worker *worker = context;
    struct call_piece piece = {worker->slice.batch, .opened = SIZE_MAX};
    if (worker->source)
        piece = worker->source->slicing->decode(worker->part);
    worker->slice.batch = piece.batch;
    if (worker->pass->folding && !worker->pass->is_filtered && !worker->is_last)
        find_residue(worker, piece.opened);
    if (worker->source)
        worker->residue.closed = piece.closed;
    return true;
}

// ---- Joining ----

static void apply_filter(struct pass *pass, struct worker *worker)
{
    struct call_batch *batch = &worker->slice.batch;
    if (!pass->has_filter)
        query_init_filter(pass->query, &pass->filter);
    struct call_batch kept = filter_batch(&pass->filter, *batch);
    if (kept.events != batch->events) {
        // The filter's buffers are about to be used for the next slice.
        call_buffer_clear(&worker->filtered);
        call_buffer_append(&worker->filtered, kept);
        *batch = call_buffer_batch(&worker->filtered, batch->task);
    }
    pass->has_filter = true;
}

static void tell_open_calls(const struct pass *pass, struct worker *worker)
{
    const struct call_buffer *stack = &pass->stack;
    call_buffer_clear(&worker->opened);
    for (size_t i = worker->kept; i < stack->events.count; i++)
        call_buffer_add(&worker->opened, stack->events.items[i], stack->notes.items);
    worker->slice.kept = worker->kept;
    worker->slice.opened = call_buffer_batch(&worker->opened, worker->slice.batch.task);
    worker->slice.follows_entry = pass->follows_entry;
}

static void close_calls(struct pass *pass, size_t count)
{
    struct call_buffer *stack = &pass->stack;
    while (count--)
        notes_drop(&stack->notes, stack->events.items[--stack->events.count].note);
    for (struct worker *worker = pass->workers; worker < pass->workers + pass->worker_count; worker++)
        worker->kept = MIN(worker->kept, stack->events.count);
}

static void follow_stack(struct pass *pass, struct worker *worker)
{
    struct call_batch batch = worker->slice.batch;
    tell_open_calls(pass, worker);
    pass->follows_entry = call_is_entry(batch.events[batch.count - 1].code);
    if (worker->is_last) {
        close_calls(pass, pass->stack.events.count);
        return;
    }
    if (!worker->has_residue)
        find_residue(worker, SIZE_MAX);
    close_calls(pass, worker->residue.closed);
    for (size_t i = worker->residue.entries.count; i--;)
        call_buffer_add(&pass->stack, batch.events[worker->residue.entries.items[i]], batch.notes);
    worker->kept = pass->stack.events.count;
}

static void release_source(struct worker *worker)
{
    call_source_destroy(worker->is_last ? worker->source : NULL);
    worker->source = NULL;
}

static bool join(void *context)
{
    struct worker *worker = context;
    struct pass *pass = worker->pass;
    if (pass->has_failed)
        return false;
    bool is_replaced = false;
    if (worker->source)
        worker->error = worker->source->slicing->join(worker->source, worker->part, &worker->slice.batch, &is_replaced);
    release_source(worker);
    pass->has_failed = worker->error;
    worker->has_residue &= !is_replaced;
    progress_add(worker->slice.batch.count);
    if (pass->is_filtered && worker->slice.batch.count)
        apply_filter(pass, worker);
    if (pass->has_filter && worker->is_last)
        filter_fini(&pass->filter);
    pass->has_filter &= !worker->is_last;
    pass->query->has_found_calls |= worker->slice.batch.count > 0;
    if (pass->folding && worker->slice.batch.count)
        follow_stack(pass, worker);
    return true;
}

// ---- The view's part ----

static bool fold(void *context)
{
    struct worker *worker = context;
    const struct folding *folding = worker->pass->folding;
    if (!folding || !worker->slice.batch.count)
        return true;
    worker->folder = worker->folder ? worker->folder : folding->begin(worker->pass->context);
    folding->fold(worker->folder, &worker->slice);
    return true;
}

static bool gather(void *context)
{
    struct worker *worker = context;
    struct pass *pass = worker->pass;
    struct call_batch rest = worker->slice.batch;
    if (pass->folding && rest.count)
        pass->folding->gather(worker->folder);
    while (!pass->folding && rest.count) {
        pass->consume(pass->context, call_batch_take(&rest, CALL_BATCH_SIZE));
        if (*pass->failure)
            return false;
    }
    pass->error = MOVE(worker->error);
    return !pass->error;
}

static void worker_fini(struct worker *worker)
{
    if (worker->folder)
        worker->pass->folding->end(worker->folder);
    release_source(worker);
    call_source_destroy(worker->part);
    call_buffer_fini(&worker->copy);
    call_buffer_fini(&worker->filtered);
    call_buffer_fini(&worker->opened);
    vector_fini(&worker->residue.entries);
    error_destroy(worker->error);
}

static struct error *read_all(struct pass *pass)
{
    static const struct relay_stage stages[] = {
        {cut, true}, {decode, false}, {join, true}, {fold, false}, {gather, true}};
    pass->is_filtered = query_changes_calls(pass->query);
    pass->worker_count = query_worker_count(pass->query);
    SCOPED(memory) struct worker *workers = pass->workers = NEW_ARRAY(struct worker, pass->worker_count);
    for (size_t i = 0; i < pass->worker_count; i++)
        workers[i].pass = pass;
    workers_relay(workers, sizeof(*workers), pass->worker_count, stages, COUNT_OF(stages));
    for (size_t i = 0; i < pass->worker_count; i++)
        worker_fini(&workers[i]);
    call_source_destroy(pass->source);
    if (pass->has_filter)
        filter_fini(&pass->filter);
    call_buffer_fini(&pass->stack);
    return pass->error;
}

struct error *query_fold(struct query *query, const struct folding *folding, void *context)
{
    return read_all(&(struct pass){.query = query, .folding = folding, .context = context});
}

struct error *query_by_task_until(struct query *query, call_consumer *consume, void *context, const int *failure)
{
    return read_all(&(struct pass){.query = query, .consume = consume, .context = context, .failure = failure});
}

struct error *query_by_task(struct query *query, call_consumer *consume, void *context)
{
    return query_by_task_until(query, consume, context, &(int){0});
}
