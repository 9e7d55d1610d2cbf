// Pairs the entries and exits of one thread of an XRay log.
#include "formats/xray/reader.h"

#include <inttypes.h>

struct xray_source {
    struct call_source source;
    struct xray_reader *reader;
    struct recording *recording;
    uint32_t task;
    struct xray_scanner scanner;
    struct pairing pairing;
    uint64_t shift;      // added to times, to make up for the steps backward so far
    struct error *error; // waits until the events before it have been handed over
    size_t first_extent; // of a part's slice; of its source, the next slice's
    uint64_t first_time; // of a part's events, in ticks
};

static struct error *report(struct xray_source *self, const struct xray_record *record, function_id function,
                            bool is_early)
{
    bool is_yaml = self->reader->log.is_yaml;
    SCOPED(memory)
    char *place =
        memory_format("%s %" PRIu64, is_yaml ? "line" : "byte", is_yaml ? record->place >> 32 : record->place);
    SCOPED(memory)
    char *details = memory_format("id %d, CPU %u, tsc %" PRIu64, record->function, record->cpu, record->time);
    struct pairing_fault fault = {self->task, place, details, function, xray_is_entry(record->kind), is_early};
    return pairing_report(&self->pairing, &self->reader->faults, &fault);
}

static void add_notes(struct xray_source *self, const struct xray_record *record, struct call_event *event)
{
    byte_vector *notes = &self->pairing.out.notes;
    struct cursor values = notes_find(notes_of(self->scanner.batch.notes.items, record->note), NOTE_VALUES);
    if (!values.failed && call_is_entry(event->code))
        event->note = notes_add(notes, 0, NOTE_VALUES, values.at, cursor_left(&values));
    if (self->reader->wants_cpus)
        event->note = notes_add(notes, event->note, NOTE_CPU, &record->cpu, sizeof(record->cpu));
}

static struct error *pair_slowly(struct xray_source *self, const struct xray_record *record)
{
    struct pairing *pairing = &self->pairing;
    if (xray_is_event(record->kind))
        return NULL;
    function_id function = (function_id)map_get(&self->reader->functions, (uint32_t)record->function) - 1;
    if (function > FUNCTION_LIMIT)
        return error_new("%s: it has changed while it was read", self->recording->path);
    uint64_t time = saturating_add(record->time, self->shift);
    bool is_early = time < pairing->time;
    if (is_early) {
        TRY(report(self, record, function, true));
        pairing_unwind(pairing, 0, CALL_INFERRED);
        self->shift += pairing->time - time;
    }
    pairing->time = MAX(time, pairing->time);
    if (xray_is_entry(record->kind)) {
        add_notes(self, record, pairing_enter(pairing, CALL_ENTER, function));
        return NULL;
    }
    size_t depth = pairing_find(pairing, function);
    if (!depth && pairing->is_of_slice) {
        add_notes(self, record, pairing_leave_on_trust(pairing, function));
        return NULL;
    }
    // A flight recorder has overwritten the entries of the calls that were open where its log begins.
    if (!depth && !is_early && self->reader->log.header.type != XRAY_FLIGHT_RECORDER)
        TRY(report(self, record, function, false));
    pairing_unwind(pairing, depth, CALL_INFERRED);
    if (depth)
        add_notes(self, record, pairing_leave(pairing, CALL_EXIT));
    return NULL;
}

// What the quick loops need, in a local variable.
struct quick_run {
    struct pairing_run run;
    const function_id *functions;
    size_t function_count;
    uint64_t shift;
};

static inline struct quick_run begin_quickly(struct xray_source *self, size_t count)
{
    return (struct quick_run){pairing_run_begin(&self->pairing, count), self->reader->low_functions.items,
                              self->reader->low_functions.count, self->shift};
}

// `kind` is that of an entry or exit.
static inline bool step_quickly(struct quick_run *quick, uint32_t number, uint32_t kind, uint64_t time)
{
    enum { ENTRY_KINDS = 1 << XRAY_ENTER | 1 << XRAY_ENTER_ARGUMENTS };
    return LIKELY(number < quick->function_count && quick->functions[number]) &&
           pairing_run_step(&quick->run, ENTRY_KINDS >> kind & 1, quick->functions[number] - 1, time + quick->shift);
}

// Returns the first record that it leaves to pair_slowly().
static const struct xray_record *pair_quickly(struct xray_source *self, const struct xray_record *record,
                                              const struct xray_record *end)
{
    struct quick_run quick = begin_quickly(self, (size_t)(end - record));
    while (record < end && LIKELY(!record->note && !xray_is_event(record->kind)) &&
           step_quickly(&quick, (uint32_t)record->function, record->kind, record->time))
        record++;
    pairing_run_end(&self->pairing, quick.run);
    return record;
}

// The same straight from the bytes of a basic log, which saves a third of the time.
static struct error *pair_raw(struct xray_source *self, bool *has_paired)
{
    struct cursor in;
    TRY(xray_scanner_peek(&self->scanner, &in));
    const struct xray_basic_record *first = (const void *)in.at, *record = first;
    size_t count = MIN(cursor_left(&in) / sizeof(*record), 2 * XRAY_BATCH_SIZE + 1);
    // Whether a record has arguments shows only in the next one.
    const struct xray_basic_record *end = first + count - (count > 0);
    struct quick_run quick = begin_quickly(self, count);
    uint32_t tid = self->scanner.thread->tid;
    while (record < end && LIKELY(!((record->type | record[1].type) | (record->tid ^ tid))) &&
           step_quickly(&quick, (uint32_t)record->function, record->kind & XRAY_ENTER_ARGUMENTS, record->time))
        record++;
    pairing_run_end(&self->pairing, quick.run);
    self->scanner.rest.offset += (size_t)(record - first) * sizeof(*record);
    *has_paired = record > first;
    return NULL;
}

static struct error *pair_batch(struct xray_source *self)
{
    const struct xray_record *record = self->scanner.batch.records.items;
    for (const struct xray_record *end = record + self->scanner.batch.records.count; record < end; record++) {
        if (!self->reader->wants_cpus && (record = pair_quickly(self, record, end)) == end)
            break;
        TRY(pair_slowly(self, record));
    }
    return NULL;
}

// Adds a batch or so to the pairing's events.
static struct error *pair_some(struct xray_source *self, bool *has_ended)
{
    if (pairing_depth(&self->pairing) > PAIRING_DEPTH_LIMIT)
        return error_new("%s: the calls of thread %u nest more than %d deep", self->recording->path,
                         self->scanner.thread->tid, PAIRING_DEPTH_LIMIT);
    bool has_paired = false;
    if (self->reader->log.is_raw && !self->reader->wants_cpus)
        TRY(pair_raw(self, &has_paired));
    if (has_paired)
        return NULL;
    TRY(xray_scanner_next(&self->scanner));
    *has_ended = !self->scanner.batch.records.count;
    return pair_batch(self);
}

static struct error *read_calls(struct call_source *source, struct call_batch *out)
{
    struct xray_source *self = (struct xray_source *)source;
    struct call_buffer *buffer = &self->pairing.out;
    call_buffer_clear(buffer);
    bool has_ended = false;
    while (!buffer->events.count && !has_ended && !self->error)
        self->error = pair_some(self, &has_ended);
    if (has_ended)
        pairing_unwind(&self->pairing, 0, CALL_UNFINISHED);
    recording_scale_times(self->recording, buffer, 0);
    *out = call_buffer_batch(buffer, self->task);
    return out->count ? NULL : MOVE(self->error);
}

static void destroy_calls(struct call_source *source)
{
    struct xray_source *self = (struct xray_source *)source;
    xray_scanner_fini(&self->scanner);
    pairing_fini(&self->pairing);
    error_destroy(self->error);
    free(self);
}

static struct xray_source *create_source(struct recording *recording, uint32_t task)
{
    struct xray_reader *reader = xray_reader_of(recording);
    struct xray_source *self = NEW(struct xray_source);
    *self = (struct xray_source){.source = {read_calls, destroy_calls},
                                 .reader = reader,
                                 .recording = recording,
                                 .task = task,
                                 .scanner = xray_scanner_over(&reader->log, &reader->log.survey.threads.items[task])};
    pairing_init(&self->pairing);
    return self;
}

// ---- In slices, each of which is some of the thread's extents ----

static struct call_source *create_part(struct call_source *source)
{
    const struct xray_source *self = (const struct xray_source *)source;
    return &create_source(self->recording, self->task)->source;
}

static bool cut(struct call_source *source, struct call_source *other)
{
    struct xray_source *self = (struct xray_source *)source, *part = (struct xray_source *)other;
    const struct xray_thread *thread = part->scanner.thread = self->scanner.thread;
    part->task = self->task;
    part->first_extent = part->scanner.next_extent = self->first_extent;
    for (uint64_t size = 0; size < XRAY_SLICE_SIZE / 2 && self->first_extent < thread->extents.count;
         self->first_extent++)
        size += thread->extents.items[self->first_extent].end - thread->extents.items[self->first_extent].offset;
    part->scanner.end_extent = self->first_extent;
    return self->first_extent < thread->extents.count;
}

static struct error *pair_slice(void *source)
{
    struct xray_source *self = source;
    self->scanner.rest = (struct xray_extent){0};
    for (bool has_ended = false; !has_ended;)
        TRY(pair_some(self, &has_ended));
    return NULL;
}

static struct call_piece decode_slice(struct call_source *source)
{
    struct xray_source *part = (struct xray_source *)source;
    struct call_buffer *buffer = &part->pairing.out;
    pairing_begin_slice(&part->pairing, 0);
    part->error = pair_slice(part);
    part->first_time = buffer->events.count ? buffer->events.items->time : UINT64_MAX;
    recording_scale_times(part->recording, buffer, 0);
    return pairing_piece(&part->pairing, part->task);
}

static struct error *join(struct call_source *source, struct call_source *other, struct call_batch *batch,
                          bool *is_replaced)
{
    struct xray_source *self = (struct xray_source *)source, *part = (struct xray_source *)other;
    SCOPED(error) struct error *error = MOVE(part->error);
    bool stands = !error && !self->shift && part->first_time >= self->pairing.time &&
                  pairing_depth(&self->pairing) <= PAIRING_DEPTH_LIMIT && pairing_join(&self->pairing, &part->pairing);
    bool is_last = part->scanner.end_extent == part->scanner.thread->extents.count;
    self->scanner.next_extent = part->first_extent;
    self->scanner.end_extent = part->scanner.end_extent;
    self->error = pairing_finish_slice(&self->pairing, &part->pairing, stands, is_last, pair_slice, self);
    recording_scale_times(self->recording, &part->pairing.out, stands ? batch->count : 0);
    *batch = call_buffer_batch(&part->pairing.out, part->task);
    *is_replaced = !stands || is_last;
    return MOVE(self->error);
}

struct error *xray_reader_open_calls(struct recording *recording, uint32_t task, struct call_source **out)
{
    static const struct call_slicing slicing = {create_part, cut, decode_slice, join};
    *out = &create_source(recording, task)->source;
    (*out)->slicing = &slicing;
    return NULL;
}
