// Decodes one task's records, and pairs them by the depths that they state.
#include "base/file.h"
#include "formats/uftrace/folder.h"

#include <inttypes.h>

// uftrace keeps no more than 1 kB of values for a record. A task with a small file opens it for each read, or a
// replay of thousands of threads would run out of descriptors.
enum { BATCH_SIZE = 1024, VALUES_LIMIT = 4 << 10, SMALL_FILE = 4 << 20 };

struct uftrace_source {
    struct call_source source;
    struct uftrace_folder *folder;
    struct uftrace_process *process;
    uint32_t task;
    bool surveys; // it may then change the folder
    char *path;
    struct file_window window;
    uint64_t offset;
    size_t next_period;
    struct uftrace_epoch *epoch;
    uint64_t epoch_end;
    bool has_begun;
    uint64_t lost_count;
    struct pairing pairing;
    byte_vector values;
    struct error *error; // waits until the events before it have been handed over
};

char *uftrace_task_path(const struct uftrace_folder *folder, uint32_t task)
{
    return memory_format("%s/%d.dat", folder->recording->path, folder->recording->tasks.items[task].tid);
}

static struct error *damage(const struct uftrace_source *self, const char *fault)
{
    return error_new("%s: the record at byte %" PRIu64 " is damaged: %s", self->path, self->offset, fault);
}

// The rest of the file is less than a record.
static struct error *stop_at_cut(struct uftrace_source *self)
{
    if (self->surveys)
        recording_warn(self->folder->recording, "%s is cut off after byte %" PRIu64 "; this is all that it holds",
                       basename(self->path), self->offset);
    self->offset = self->window.end;
    return NULL;
}

// ---- Values ----

static struct error *name_pointer(struct uftrace_source *self, uint8_t *place)
{
    uint64_t address = 0;
    memcpy(&address, place, sizeof(address));
    if (!address || address >= UFTRACE_POINTEE)
        return NULL;
    if (self->surveys)
        TRY(uftrace_learn_pointee(self->folder, self->epoch, address));
    uint64_t function = map_get(&self->epoch->functions, address | UFTRACE_POINTEE);
    if (function)
        memcpy(place, &(uint64_t){VALUE_NAMES_FUNCTION + function - 1}, sizeof(address));
    return NULL;
}

// Each value fills a multiple of four bytes. A string is two bytes for its length, and that many. Returns the end.
static inline uint8_t *convert_value(const struct uftrace_layout *layout, struct cursor *in, uint8_t *out)
{
    if (LIKELY(layout->type.size == sizeof(uint64_t) && !value_is_string(&layout->type))) {
        cursor_read(in, out, sizeof(uint64_t));
        return out + sizeof(uint64_t);
    }
    bool is_string = value_is_string(&layout->type);
    size_t size = is_string ? cursor_unsigned(in, 2) : layout->stored_size;
    struct cursor stored = cursor_take(in, size);
    cursor_take(in, -(size + (is_string ? 2 : 0)) % 4);
    size = is_string ? MIN(size, STRING_UNREADABLE - 1) : layout->type.size;
    if (is_string)
        *out++ = (uint8_t)size;
    cursor_read(&stored, out, size);
    return out + size;
}

static struct error *convert_values(struct uftrace_source *self, function_id function, bool is_entry, struct cursor *in)
{
    // A copy, since learning of a function moves the folder's.
    struct uftrace_layouts layouts = self->folder->functions.items[function].layouts;
    size_t end = is_entry ? layouts.argument_count : layouts.values.count;
    size_t first = is_entry ? 0 : layouts.argument_count;
    if (first == end)
        return damage(self, "values follow it, but the folder's info and .dbg files do not say which");
    uint8_t *out = vector_reserve(&self->values, (end - first) * STRING_UNREADABLE);
    struct cursor rest = *in;
    for (const struct uftrace_layout *layout = layouts.values.items + first; layout < layouts.values.items + end;
         layout++) {
        out = convert_value(layout, &rest, out);
        if (layout->type.format == VALUE_POINTER && layout->type.size == sizeof(uint64_t) && !rest.failed)
            TRY(name_pointer(self, out - sizeof(uint64_t)));
    }
    *in = rest;
    self->values.count = (size_t)(out - self->values.items);
    return NULL;
}

// ---- Calls ----

static void follow_periods(struct uftrace_source *self, uint64_t time)
{
    const __typeof__(self->process->periods) *periods = &self->process->periods;
    for (; self->next_period < periods->count && periods->items[self->next_period].since <= time; self->next_period++) {
        self->epoch = periods->items[self->next_period].epoch;
        if (!self->epoch->before) // an exec
            pairing_unwind(&self->pairing, 0, CALL_CUT);
    }
    self->epoch_end = self->next_period < periods->count ? periods->items[self->next_period].since : UINT64_MAX;
}

// Takes the earliest stack that fits: a child may write its first record after its parent has forked again.
static void claim_fork(struct uftrace_source *self, uint64_t time, size_t depth)
{
    struct uftrace_process *parent = uftrace_find_process(self->folder, self->process->parent_pid);
    for (size_t i = 0; parent && i < parent->forks.count; i++) {
        struct uftrace_fork *fork = &parent->forks.items[i];
        if (fork->time <= time && fork->stack.count == depth) {
            self->folder->tasks.items[self->task].inherited = *fork;
            memmove(fork, fork + 1, (--parent->forks.count - i) * sizeof(*fork));
            return;
        }
    }
}

// A child of fork begins with the exit from fork.
static void begin(struct uftrace_source *self, const struct uftrace_record *record)
{
    struct task *task = &self->folder->recording->tasks.items[self->task];
    self->has_begun = true;
    self->pairing.time = record->time;
    if (self->surveys)
        task->start = record->time;
    if (self->surveys && task->tid == task->pid && (record->word & UFTRACE_KIND_MASK) == UFTRACE_EXIT)
        claim_fork(self, record->time, (record->word >> UFTRACE_DEPTH_SHIFT & UFTRACE_DEPTH_MASK) + 1);
    vector_each (function, &self->folder->tasks.items[self->task].inherited.stack)
        if (*function == PAIRING_UNSEEN)
            pairing_skip_to(&self->pairing, pairing_depth(&self->pairing) + 1);
        else
            pairing_enter(&self->pairing, CALL_INHERITED, *function);
}

// How many calls are open below the record's. The field holds only the low bits of that.
static size_t depth_of(const struct uftrace_source *self, uint64_t word)
{
    size_t stated = word >> UFTRACE_DEPTH_SHIFT & UFTRACE_DEPTH_MASK, open = pairing_depth(&self->pairing);
    return stated > open ? stated : open - ((open - stated) & UFTRACE_DEPTH_MASK);
}

// NULL for the exit of a call whose entry was not recorded, as when a trigger turns tracing on, or setjmp returns
// again.
static struct call_event *pair(struct uftrace_source *self, uint64_t word, function_id function)
{
    struct pairing *pairing = &self->pairing;
    size_t depth = depth_of(self, word);
    bool is_entry = (word & UFTRACE_KIND_MASK) == UFTRACE_ENTRY;
    bool has_entry = !is_entry && depth < pairing_depth(pairing) && pairing->stack.items[depth + 1] == function;
    if (pairing_depth(pairing) != depth + has_entry) {
        pairing_unwind(pairing, depth + has_entry, CALL_INFERRED);
        pairing_skip_to(pairing, depth);
    }
    if (!is_entry)
        return has_entry ? pairing_leave(pairing, CALL_EXIT) : NULL;
    struct call_event *event = pairing_enter(pairing, CALL_ENTER, function);
    if (self->surveys && self->process->has_children && self->folder->functions.items[function].forks) {
        struct uftrace_fork *fork = vector_push(&self->process->forks, (struct uftrace_fork){pairing->time});
        vector_append(&fork->stack, pairing->stack.items + 1, pairing_depth(pairing));
    }
    return event;
}

static struct error *go_back(struct uftrace_source *self, const struct uftrace_record *record, function_id function)
{
    SCOPED(memory)
    char *place = memory_format("byte %" PRIu64 " of %s", self->offset, basename(self->path));
    SCOPED(memory) char *details = memory_format("time %" PRIu64, record->time);
    bool is_entry = (record->word & UFTRACE_KIND_MASK) == UFTRACE_ENTRY;
    return pairing_report(&self->pairing, &self->folder->faults,
                          &(struct pairing_fault){self->task, place, details, function, is_entry, true});
}

// `in` is at what follows the record.
static struct error *decode_call(struct uftrace_source *self, const struct uftrace_record *record, struct cursor *in)
{
    uint64_t address = record->word >> UFTRACE_ADDRESS_SHIFT;
    if (record->time >= self->epoch_end)
        follow_periods(self, record->time);
    function_id function = (function_id)map_get(&self->epoch->functions, address) - 1;
    if (function > FUNCTION_LIMIT && self->surveys) {
        TRY(uftrace_learn_address(self->folder, self->epoch, address));
        function = (function_id)map_get(&self->epoch->functions, address) - 1;
    }
    if (function > FUNCTION_LIMIT)
        return error_new("%s: it has changed while it was read", self->path);
    self->values.count = 0;
    if (record->word & UFTRACE_HAS_VALUES)
        TRY(convert_values(self, function, (record->word & UFTRACE_KIND_MASK) == UFTRACE_ENTRY, in));
    if (in->failed)
        return NULL;
    if (!self->has_begun)
        begin(self, record);
    if (record->time < self->pairing.time && !self->surveys) {
        TRY(go_back(self, record, function));
        pairing_unwind(&self->pairing, 0, CALL_INFERRED);
    }
    self->pairing.time = MAX(self->pairing.time, record->time);
    struct call_event *event = pair(self, record->word, function);
    if (event && (record->word & UFTRACE_HAS_VALUES) && !self->surveys)
        event->note = notes_add(&self->pairing.out.notes, 0, NOTE_VALUES, self->values.items, self->values.count);
    return NULL;
}

static struct error *decode_slowly(struct uftrace_source *self, struct cursor in)
{
    const uint8_t *start = in.at;
    struct uftrace_record record;
    if (!cursor_read(&in, &record, sizeof(record)))
        return stop_at_cut(self);
    if ((record.word & UFTRACE_MARK_MASK) != UFTRACE_MARK)
        return damage(self, "it lacks the mark of a record");
    if ((record.word & UFTRACE_KIND_MASK) == UFTRACE_LOST)
        self->lost_count += record.word >> UFTRACE_ADDRESS_SHIFT;
    else if ((record.word & UFTRACE_KIND_MASK) != UFTRACE_EVENT)
        TRY(decode_call(self, &record, &in));
    else if (record.word & UFTRACE_HAS_VALUES)
        cursor_take(&in, cursor_unsigned(&in, 2));
    cursor_take(&in, -(size_t)(in.at - start) % 8);
    if (in.failed)
        return self->window.end - self->offset < VALUES_LIMIT ? stop_at_cut(self)
                                                              : damage(self, "its values are too long");
    self->offset += (size_t)(in.at - start);
    return NULL;
}

// Inlined twice, so that only the search for forks pays for `watched`.
static inline __attribute__((always_inline)) size_t pair_records(struct pairing *pairing, const struct map functions,
                                                                 const struct uftrace_record *records, size_t count,
                                                                 const struct uftrace_function *watched)
{
    // The low bits of an entry at this depth.
    uint64_t expected = pairing_depth(pairing) << UFTRACE_DEPTH_SHIFT | UFTRACE_MARK;
    struct pairing_run run = pairing_run_begin(pairing, count);
    const struct uftrace_record *record = records;
    for (; record < records + count; record++) {
        uint64_t word = record->word, is_exit = word & UFTRACE_EXIT;
        uint64_t known = map_probe(&functions, word >> UFTRACE_ADDRESS_SHIFT)->value;
        expected -= is_exit << UFTRACE_DEPTH_SHIFT;
        if (UNLIKELY((uint16_t)(word ^ expected) > UFTRACE_EXIT || !known || (watched && watched[known - 1].forks)) ||
            !pairing_run_step(&run, (uint32_t)is_exit ^ 1, (function_id)known - 1, record->time))
            break;
        expected += (is_exit ^ 1) << UFTRACE_DEPTH_SHIFT;
    }
    pairing_run_end(pairing, run);
    return (size_t)(record - records);
}

// Takes the records at the start of `in` that are plain and pair up. Returns their size.
static __attribute__((noinline)) size_t decode_quickly(struct uftrace_source *self, struct cursor in)
{
    const struct uftrace_record *records = (const void *)in.at;
    size_t count = MIN(cursor_left(&in) / sizeof(*records), BATCH_SIZE);
    if (self->epoch_end < UINT64_MAX)
        for (size_t i = 0; i < count; i++)
            count = records[i].time < self->epoch_end && uftrace_is_plain(records[i].word) ? count : i;
    struct map functions = self->epoch->functions;
    count = self->surveys && self->process->has_children
                ? pair_records(&self->pairing, functions, records, count, self->folder->functions.items)
                : pair_records(&self->pairing, functions, records, count, NULL);
    self->offset += count * sizeof(*records);
    return count * sizeof(*records);
}

static inline bool may_be_quick(const struct uftrace_source *self, struct cursor in)
{
    cursor_u64(&in);
    return uftrace_is_plain(cursor_u64(&in)) && self->has_begun && self->epoch->functions.count;
}

static struct error *look_ahead(struct uftrace_source *self, struct cursor *out)
{
    struct file_window *window = &self->window;
    if (window->descriptor < 0 && MIN(self->offset + VALUES_LIMIT, window->end) > window->offset + window->bytes.count)
        TRY(file_open_regular(self->path, &(struct stat){0}, &window->descriptor));
    struct error *error = file_window_at(window, self->offset, VALUES_LIMIT, out);
    if (window->end < SMALL_FILE) {
        descriptor_leave_scope(&window->descriptor);
        window->descriptor = -1;
    }
    return error;
}

static struct error *decode_batch(struct uftrace_source *self)
{
    struct cursor in = {0};
    while (self->offset < self->window.end && self->pairing.out.events.count < BATCH_SIZE) {
        if (cursor_left(&in) < VALUES_LIMIT)
            TRY(look_ahead(self, &in));
        uint64_t before = self->offset;
        if (!may_be_quick(self, in) || !decode_quickly(self, in))
            TRY(decode_slowly(self, in));
        cursor_take(&in, self->offset - before);
    }
    if (pairing_depth(&self->pairing) > PAIRING_DEPTH_LIMIT)
        return error_new("%s: its calls nest more than %d deep", self->path, PAIRING_DEPTH_LIMIT);
    if (self->offset >= self->window.end)
        pairing_unwind(&self->pairing, 0, CALL_UNFINISHED);
    return NULL;
}

static struct error *read_calls(struct call_source *source, struct call_batch *out)
{
    struct uftrace_source *self = (struct uftrace_source *)source;
    call_buffer_clear(&self->pairing.out);
    if (!self->error)
        self->error = decode_batch(self);
    *out = call_buffer_batch(&self->pairing.out, self->task);
    return out->count ? NULL : MOVE(self->error);
}

static void destroy_calls(struct call_source *source)
{
    struct uftrace_source *self = (struct uftrace_source *)source;
    descriptor_leave_scope(&self->window.descriptor);
    file_window_fini(&self->window);
    pairing_fini(&self->pairing);
    vector_fini(&self->values);
    error_destroy(self->error);
    free(self->path);
    free(self);
}

static struct uftrace_source *create_source(struct uftrace_folder *folder, uint32_t task, bool surveys)
{
    struct uftrace_source *self = NEW(struct uftrace_source);
    *self = (struct uftrace_source){.source = {read_calls, destroy_calls},
                                    .folder = folder,
                                    .process = &folder->processes.items[folder->tasks.items[task].process],
                                    .task = task,
                                    .surveys = surveys,
                                    .path = uftrace_task_path(folder, task)};
    self->window = (struct file_window){self->path, -1, folder->recording->tasks.items[task].data_size};
    pairing_init(&self->pairing);
    return self;
}

struct error *uftrace_open_calls(struct recording *recording, uint32_t task, struct call_source **out)
{
    *out = &create_source((struct uftrace_folder *)recording->reader, task, false)->source;
    return NULL;
}

struct error *uftrace_survey_slowly(struct uftrace_folder *folder, uint32_t task)
{
    struct uftrace_source *self = create_source(folder, task, true);
    SCOPED(call_source) struct call_source *source = &self->source;
    struct call_batch batch;
    do
        TRY(read_calls(source, &batch));
    while (batch.count);
    if (self->has_begun)
        folder->recording->tasks.items[task].end = self->pairing.time;
    if (self->lost_count)
        recording_warn(folder->recording, "uftrace lost %" PRIu64 " records of %s", self->lost_count,
                       basename(self->path));
    return NULL;
}
