// Decodes one task's records, and pairs them by the depths that they state. The survey has found them all whole.
#include "formats/uftrace/values.h"

#include <inttypes.h>

#define DEPTH_UNKNOWN SIZE_MAX

struct uftrace_source {
    struct call_source source;
    struct uftrace_folder *folder;
    struct uftrace_process *process;
    uint32_t task;
    bool notes_forks;
    struct uftrace_file file;
    uint64_t offset;
    uint64_t last_time; // no call is later, as far as it is to read
    size_t next_period;
    const struct uftrace_epoch *epoch;
    uint64_t epoch_end;
    struct pairing pairing;
    struct error *error; // waits until the events before it have been handed over
    size_t slice;        // of a part; of its source, the next
    size_t first_depth;  // how many calls a part takes to be open where its slice begins
};

static struct uftrace_task *task_of(const struct uftrace_source *self)
{
    return &self->folder->tasks.items[self->task];
}

static struct error *changed(const struct uftrace_source *self)
{
    return error_new("%s: it has changed while it was read", self->file.path);
}

static inline struct uftrace_value_context value_context(struct uftrace_source *self)
{
    return (struct uftrace_value_context){self->folder, self->epoch, &self->pairing.out.notes};
}

// ---- Calls ----

// How many calls are open that began before the slice.
static size_t depth_below(const struct uftrace_source *self)
{
    return self->first_depth - self->pairing.trusted.count;
}

static void enter_period(struct uftrace_source *self, size_t index)
{
    const __typeof__(self->process->periods) *periods = &self->process->periods;
    self->epoch = periods->items[index].epoch;
    self->next_period = index + 1;
    self->epoch_end = self->next_period < periods->count ? periods->items[self->next_period].since : UINT64_MAX;
}

static struct error *follow_periods(struct uftrace_source *self, uint64_t time)
{
    while (time >= self->epoch_end && self->next_period < self->process->periods.count) {
        enter_period(self, self->next_period);
        bool is_exec = !self->epoch->before;
        if (is_exec && depth_below(self))
            return pairing_needs_past();
        if (is_exec)
            pairing_unwind(&self->pairing, 0, CALL_CUT);
    }
    return NULL;
}

static void inherit(struct uftrace_source *self)
{
    vector_each (function, &task_of(self)->inherited.stack)
        if (*function == PAIRING_UNSEEN)
            pairing_skip_to(&self->pairing, pairing_depth(&self->pairing) + 1);
        else
            pairing_enter(&self->pairing, CALL_INHERITED, *function);
}

// How many calls are open below the record's. The field holds only the low bits of that.
static size_t depth_of(const struct uftrace_source *self, uint64_t word)
{
    size_t stated = uftrace_stated_depth(word), open = depth_below(self) + pairing_depth(&self->pairing);
    return stated > open ? stated : open - ((open - stated) & UFTRACE_DEPTH_MASK);
}

// NULL for the exit of a call whose entry was not recorded, as when a trigger turns tracing on, or setjmp returns
// again.
static struct call_event *pair(struct pairing *pairing, size_t depth, bool is_entry, function_id function)
{
    bool has_entry = !is_entry && depth < pairing_depth(pairing) && pairing->stack.items[depth + 1] == function;
    pairing_unwind(pairing, depth + has_entry, CALL_INFERRED);
    pairing_skip_to(pairing, depth);
    return is_entry    ? pairing_enter(pairing, CALL_ENTER, function)
           : has_entry ? pairing_leave(pairing, CALL_EXIT)
                       : NULL;
}

static struct error *go_back(struct uftrace_source *self, const struct uftrace_record *record, function_id function)
{
    SCOPED(memory)
    char *place = memory_format("byte %" PRIu64 " of %s", self->offset, basename(self->file.path));
    SCOPED(memory) char *details = memory_format("time %" PRIu64, record->time);
    TRY(pairing_report(
        &self->pairing, &self->folder->faults,
        &(struct pairing_fault){self->task, place, details, function, !(record->word & UFTRACE_EXIT), true}));
    pairing_unwind(&self->pairing, 0, CALL_INFERRED);
    return NULL;
}

static struct error *add_call(struct uftrace_source *self, const struct uftrace_record *record,
                              union uftrace_known known, uint32_t note)
{
    struct pairing *pairing = &self->pairing;
    bool is_entry = !(record->word & UFTRACE_EXIT);
    if (record->time < pairing->time && !self->notes_forks)
        TRY(go_back(self, record, known.function - 1));
    pairing->time = MAX(pairing->time, record->time);
    if (self->offset == task_of(self)->first_offset)
        inherit(self);
    if (self->first_depth == DEPTH_UNKNOWN)
        self->first_depth = uftrace_stated_depth(record->word) + !is_entry;
    size_t depth = depth_of(self, record->word), below = depth_below(self);
    if (depth + !is_entry < below)
        return pairing_needs_past();
    struct call_event *event = depth < below ? pairing_leave_on_trust(pairing, known.function - 1)
                                             : pair(pairing, depth - below, is_entry, known.function - 1);
    if (event)
        event->note = note;
    if (self->notes_forks && known.forks && is_entry) {
        struct uftrace_fork *fork = vector_push(&self->process->forks, (struct uftrace_fork){pairing->time});
        vector_append(&fork->stack, pairing->stack.items + 1, pairing_depth(pairing));
    }
    return NULL;
}

static struct error *decode_slowly(struct uftrace_source *self, struct cursor in)
{
    const uint8_t *start = in.at;
    struct uftrace_record record = {0};
    cursor_read(&in, &record, sizeof(record));
    if (uftrace_is_call(record.word)) {
        TRY(follow_periods(self, record.time));
        union uftrace_known known = {address_map_get(&self->epoch->functions, record.word >> UFTRACE_ADDRESS_SHIFT)};
        if (!known.function)
            return changed(self);
        bool has_values = record.word & UFTRACE_HAS_VALUES;
        TRY(add_call(self, &record, known,
                     has_values
                         ? uftrace_take_values(value_context(self), known.function - 1, record.word & UFTRACE_EXIT, &in)
                         : 0));
    }
    uftrace_skip_data(&in, record.word);
    uftrace_skip_padding(&in, start);
    self->offset += (size_t)(in.at - start);
    return in.failed ? changed(self) : NULL;
}

// What the quick way takes besides plain calls. It is inlined for each, since every test slows it.
enum quickness { PLAIN_ONLY, SKIPS_VALUES, ANY_CALL };

// Takes the calls that simply pair up, as far as `size` bytes into `in`. Returns their size.
static inline __attribute__((always_inline)) size_t take_calls(struct uftrace_source *self, struct cursor in,
                                                               size_t size, enum quickness quickness)
{
    enum { DEPTH_STEP = 1 << UFTRACE_DEPTH_SHIFT };
    const uint8_t *at = in.at, *stop = at + size;
    const struct address_map functions = self->epoch->functions;
    uint16_t checked = (uint16_t)~(UFTRACE_EXIT | (quickness == PLAIN_ONLY ? 0 : UFTRACE_HAS_VALUES));
    // The low bits of an entry at this depth.
    uint64_t expected = (depth_below(self) + pairing_depth(&self->pairing)) * DEPTH_STEP | UFTRACE_MARK;
    struct pairing_run run = pairing_run_begin(&self->pairing, size / sizeof(struct uftrace_record) + 1);
    for (struct uftrace_record record; at < stop;) {
        memcpy(&record, at, sizeof(record));
        uint64_t is_exit = record.word & UFTRACE_EXIT, step = is_exit * DEPTH_STEP;
        union uftrace_known known = {address_map_get(&functions, record.word >> UFTRACE_ADDRESS_SHIFT)};
        if (UNLIKELY((record.word ^ (expected - step)) & checked) || UNLIKELY(!known.function) ||
            (quickness == ANY_CALL && UNLIKELY(known.forks || record.time >= self->epoch_end)) ||
            !pairing_run_step(&run, (uint32_t)is_exit ^ 1, known.function - 1, record.time))
            break;
        expected += DEPTH_STEP - 2 * step;
        at += sizeof(record);
        if (quickness == PLAIN_ONLY || !(record.word & UFTRACE_HAS_VALUES))
            continue;
        size_t words = (is_exit ? known.words[1] : known.words[0]);
        if (quickness == SKIPS_VALUES && LIKELY(words)) {
            // A word at a time: the processor predicts the count, and need not wait for it to find the next record.
            for (; words && at + sizeof(uint64_t) <= in.end; words--)
                at += sizeof(uint64_t);
            continue;
        }
        struct cursor values = {at, in.end};
        if ((run.out[-1].note = uftrace_copy_values(value_context(self), known.function - 1, is_exit, &values))) {
            at = values.at;
            continue;
        }
        struct cursor others = values;
        run.out[-1].note = uftrace_take_values(value_context(self), known.function - 1, is_exit, &others);
        at = others.at;
    }
    pairing_run_end(&self->pairing, run);
    self->offset += (size_t)(at - in.at);
    return (size_t)(at - in.at);
}

static __attribute__((noinline)) size_t decode_quickly(struct uftrace_source *self, struct cursor in, size_t size)
{
    if (self->notes_forks || self->epoch_end <= self->last_time)
        return take_calls(self, in, size, ANY_CALL);
    if (!self->folder->recording->catalog.types.count)
        return take_calls(self, in, size, PLAIN_ONLY);
    return self->source.may_skip_values ? take_calls(self, in, size, SKIPS_VALUES)
                                        : take_calls(self, in, size, ANY_CALL);
}

// How many of the bytes decode_quickly() may begin records in.
static size_t quick_reach(const struct uftrace_source *self, struct cursor in)
{
    if (self->offset <= task_of(self)->first_offset || self->first_depth == DEPTH_UNKNOWN)
        return 0;
    bool has_all = self->offset + cursor_left(&in) == self->file.window.end;
    size_t spare = has_all ? sizeof(struct uftrace_record) : UFTRACE_RECORD_LIMIT;
    return cursor_left(&in) < spare
               ? 0
               : MIN(cursor_left(&in) - spare + 1, CALL_BATCH_SIZE * sizeof(struct uftrace_record));
}

// Stops at the end, or soon after the pairing has `wanted` events.
static struct error *decode(struct uftrace_source *self, size_t wanted)
{
    while (self->offset < self->file.window.end && self->pairing.out.events.count < wanted) {
        struct cursor in;
        TRY(uftrace_file_at(&self->file, self->offset, &in));
        if (!decode_quickly(self, in, quick_reach(self, in)))
            TRY(decode_slowly(self, in));
        if (pairing_depth(&self->pairing) > PAIRING_DEPTH_LIMIT)
            return error_new("%s: its calls nest more than %d deep", self->file.path, PAIRING_DEPTH_LIMIT);
    }
    return NULL;
}

static struct error *read_calls(struct call_source *source, struct call_batch *out)
{
    struct uftrace_source *self = (struct uftrace_source *)source;
    call_buffer_clear(&self->pairing.out);
    if (!self->error && !(self->error = decode(self, CALL_BATCH_SIZE / 2)) && self->offset >= self->file.window.end)
        pairing_unwind(&self->pairing, 0, CALL_UNFINISHED);
    *out = call_buffer_batch(&self->pairing.out, self->task);
    return out->count ? NULL : MOVE(self->error);
}

static void destroy_calls(struct call_source *source)
{
    struct uftrace_source *self = (struct uftrace_source *)source;
    uftrace_file_fini(&self->file);
    pairing_fini(&self->pairing);
    error_destroy(self->error);
    free(self);
}

// Turns to the slices of the source's task from `first` up to `end`.
static void move_to(struct uftrace_source *self, size_t first, size_t end)
{
    const struct uftrace_task *task = task_of(self);
    self->process = &self->folder->processes.items[task->process];
    self->last_time =
        end < task->cuts.count ? task->cuts.items[end].time : self->folder->recording->tasks.items[self->task].end;
    self->offset = task->cuts.items[first].offset;
    enter_period(self, vector_count_up_to(&self->process->periods, since, task->cuts.items[first].time) - 1);
    uftrace_file_choose(&self->file, self->folder, self->task,
                        end < task->cuts.count ? task->cuts.items[end].offset : task->end);
}

static struct uftrace_source *create_source(struct uftrace_folder *folder, uint32_t task)
{
    struct uftrace_source *self = NEW(struct uftrace_source);
    *self = (struct uftrace_source){.source = {read_calls, destroy_calls}, .folder = folder, .task = task};
    pairing_init(&self->pairing);
    move_to(self, 0, SIZE_MAX);
    return self;
}

// ---- In the slices that the survey has found ----

static struct call_source *create_part(struct call_source *source)
{
    const struct uftrace_source *self = (const struct uftrace_source *)source;
    return &create_source(self->folder, self->task)->source;
}

static bool cut(struct call_source *source, struct call_source *other)
{
    struct uftrace_source *self = (struct uftrace_source *)source, *part = (struct uftrace_source *)other;
    part->source.may_skip_values = source->may_skip_values;
    part->task = self->task;
    part->slice = self->slice++;
    return self->slice < task_of(self)->cuts.count;
}

static struct error *decode_all(void *source)
{
    return decode(source, SIZE_MAX);
}

static struct call_piece decode_slice(struct call_source *source)
{
    struct uftrace_source *part = (struct uftrace_source *)source;
    move_to(part, part->slice, part->slice + 1);
    pairing_begin_slice(&part->pairing, task_of(part)->cuts.items[part->slice].time);
    part->first_depth = part->offset <= task_of(part)->first_offset ? 0 : DEPTH_UNKNOWN;
    part->error = decode_all(part);
    return pairing_piece(&part->pairing, part->task);
}

static struct error *join(struct call_source *source, struct call_source *other, struct call_batch *batch,
                          bool *is_replaced)
{
    struct uftrace_source *self = (struct uftrace_source *)source, *part = (struct uftrace_source *)other;
    SCOPED(error) struct error *error = MOVE(part->error);
    bool stands =
        !error && part->first_depth == pairing_depth(&self->pairing) && pairing_join(&self->pairing, &part->pairing);
    bool is_last = part->slice + 1 == task_of(self)->cuts.count;
    if (!stands)
        move_to(self, part->slice, part->slice + 1);
    self->error = pairing_finish_slice(&self->pairing, &part->pairing, stands, is_last, decode_all, self);
    *batch = call_buffer_batch(&part->pairing.out, part->task);
    *is_replaced = !stands || is_last;
    return MOVE(self->error);
}

struct error *uftrace_open_calls(struct recording *recording, uint32_t task, struct call_source **out)
{
    static const struct call_slicing slicing = {create_part, cut, decode_slice, join};
    *out = &create_source((struct uftrace_folder *)recording->reader, task)->source;
    (*out)->slicing = &slicing;
    return NULL;
}

// ---- Forks ----

// Takes the earliest stack that fits: a child may write its first record after its parent has forked again.
static void claim_fork(struct uftrace_process *parent, struct uftrace_task *child)
{
    for (size_t i = 0; i < parent->forks.count; i++) {
        struct uftrace_fork *fork = &parent->forks.items[i];
        if (fork->time <= child->first.time && fork->stack.count == uftrace_stated_depth(child->first.word) + 1) {
            child->inherited = *fork;
            memmove(fork, fork + 1, (--parent->forks.count - i) * sizeof(*fork));
            return;
        }
    }
}

struct error *uftrace_follow_forks(struct uftrace_folder *folder, uint32_t task)
{
    struct uftrace_task *own = &folder->tasks.items[task];
    const struct uftrace_process *process = &folder->processes.items[own->process];
    struct uftrace_process *parent = uftrace_find_process(folder, process->parent_pid);
    // A child of fork begins with the exit from fork.
    if (parent && folder->recording->tasks.items[task].tid == process->pid && (own->first.word & UFTRACE_EXIT))
        claim_fork(parent, own);
    if (!process->last_fork_time)
        return NULL;
    struct uftrace_source *self = create_source(folder, task);
    SCOPED(call_source) struct call_source *source = &self->source;
    self->notes_forks = source->may_skip_values = true;
    for (struct call_batch batch = {.count = 1}; batch.count && self->pairing.time <= process->last_fork_time;)
        TRY(read_calls(source, &batch));
    return NULL;
}
