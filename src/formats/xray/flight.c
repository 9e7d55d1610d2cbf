// Flight-recorder logs: buffers of one thread each, in any order, whose records hold differences of time.
#include "formats/xray/log.h"
#include "model/values.h"

enum { FUNCTION_SIZE = 8, METADATA_SIZE = 16, PAYLOAD_LIMIT = 1 << 28 };

// The first byte of a metadata record. That of a function record is even.
enum {
    NEW_BUFFER = 2 * 0 + 1,
    END_OF_BUFFER = 2 * 1 + 1,
    NEW_CPU = 2 * 2 + 1,
    TIME_WRAP = 2 * 3 + 1,
    WALL_CLOCK = 2 * 4 + 1,
    CUSTOM_EVENT = 2 * 5 + 1,
    ARGUMENT = 2 * 6 + 1,
    EXTENTS = 2 * 7 + 1,
    TYPED_EVENT = 2 * 8 + 1,
    PROCESS = 2 * 9 + 1,
};

// ---- The body of a buffer. Where it turns out to end, these set the end of the scanner's extent. ----

static struct xray_record *add_record(struct xray_scanner *scanner, uint8_t kind)
{
    const struct xray_extent *state = &scanner->rest;
    return vector_push(&scanner->batch.records, (struct xray_record){.time = state->time,
                                                                     .place = state->offset,
                                                                     .tid = scanner->thread->tid,
                                                                     .pid = state->pid,
                                                                     .cpu = state->cpu,
                                                                     .kind = kind});
}

static struct error *decode_event(struct xray_scanner *scanner, uint8_t tag, struct cursor fields)
{
    struct xray_extent *state = &scanner->rest;
    uint16_t version = scanner->log->header.version;
    uint32_t size = cursor_u32(&fields);
    if (!size || size > PAYLOAD_LIMIT)
        return xray_log_damage(scanner->log, state->offset, "the size of its event is not from 1 byte to 256 MB");
    if (size > state->end - state->offset - METADATA_SIZE) {
        state->end = state->offset;
        return NULL;
    }
    bool has_delta = version >= 5 || tag == TYPED_EVENT;
    if (has_delta)
        state->time += (uint64_t)(int32_t)cursor_u32(&fields);
    struct xray_record *record = add_record(scanner, tag == TYPED_EVENT ? XRAY_TYPED_EVENT : XRAY_CUSTOM_EVENT);
    if (!has_delta)
        record->time = cursor_u64(&fields);
    if (tag == TYPED_EVENT)
        record->type = (uint16_t)cursor_unsigned(&fields, 2);
    else if (version == 4)
        record->cpu = (uint16_t)cursor_unsigned(&fields, 2);
    struct cursor payload;
    TRY(file_window_at(&scanner->window, state->offset + METADATA_SIZE, size, &payload));
    record->note = notes_add(&scanner->batch.notes, 0, NOTE_PAYLOAD, payload.at, size);
    state->offset += METADATA_SIZE + size;
    return NULL;
}

static struct error *decode_arguments(struct xray_scanner *scanner)
{
    struct xray_batch *batch = &scanner->batch;
    struct xray_record *call = batch->records.count ? vector_last(&batch->records) : NULL;
    if (!call || call->place + FUNCTION_SIZE != scanner->rest.offset)
        return xray_log_damage(scanner->log, scanner->rest.offset,
                               "it is an argument that does not follow its call, or one of more than 32");
    struct cursor in;
    TRY(file_window_at(&scanner->window, scanner->rest.offset, ARGUMENT_LIMIT * METADATA_SIZE, &in));
    uint64_t values[ARGUMENT_LIMIT];
    size_t count = 0;
    while (count < ARGUMENT_LIMIT && cursor_left(&in) >= METADATA_SIZE && *in.at == ARGUMENT)
        memcpy(&values[count++], cursor_take(&in, METADATA_SIZE).at + 1, sizeof(*values));
    call->kind = XRAY_ENTER_ARGUMENTS;
    call->note = notes_add(&batch->notes, 0, NOTE_VALUES, values, count * sizeof(*values));
    scanner->rest.offset += count * METADATA_SIZE;
    return NULL;
}

static struct error *decode_metadata(struct xray_scanner *scanner, struct cursor fields)
{
    struct xray_extent *state = &scanner->rest;
    uint8_t tag = cursor_u8(&fields);
    if (tag == CUSTOM_EVENT || tag == TYPED_EVENT)
        return decode_event(scanner, tag, fields);
    if (tag == ARGUMENT)
        return decode_arguments(scanner);
    // The older versions do not say how long a buffer is.
    if (scanner->log->header.version < 3 && (tag == NEW_BUFFER || tag == END_OF_BUFFER || tag == EXTENTS)) {
        state->end = state->offset;
        return NULL;
    }
    if (tag != NEW_CPU && tag != TIME_WRAP)
        return xray_log_damage(scanner->log, state->offset,
                               tag > PROCESS ? "its kind is unknown" : "it does not belong inside a buffer");
    if (tag == NEW_CPU)
        state->cpu = (uint16_t)cursor_unsigned(&fields, 2);
    state->time = cursor_u64(&fields);
    state->offset += METADATA_SIZE;
    return NULL;
}

// Takes the function records at the start of `in`.
static void decode_functions(struct xray_scanner *scanner, struct cursor in)
{
    enum { IS_METADATA = 1, HIGH_KIND = 8 };
    size_t most = MIN(cursor_left(&in) / FUNCTION_SIZE, XRAY_BATCH_SIZE), count = 0;
    struct xray_record *out = vector_reserve(&scanner->batch.records, most);
    struct xray_extent state = scanner->rest;
    for (uint32_t tid = scanner->thread->tid, words[2]; count < most; count++, state.offset += FUNCTION_SIZE) {
        memcpy(words, in.at + count * FUNCTION_SIZE, FUNCTION_SIZE);
        if (UNLIKELY(words[0] & (IS_METADATA | HIGH_KIND)))
            break;
        state.time += words[1];
        out[count] = (struct xray_record){.time = state.time,
                                          .place = state.offset,
                                          .function = (int32_t)(words[0] >> 4),
                                          .tid = tid,
                                          .pid = state.pid,
                                          .cpu = state.cpu,
                                          .kind = words[0] >> 1 & XRAY_ENTER_ARGUMENTS};
    }
    scanner->batch.records.count += count;
    scanner->rest = state;
}

static struct error *decode(struct xray_scanner *scanner)
{
    struct xray_extent *state = &scanner->rest;
    while (state->offset < state->end) {
        struct cursor in;
        TRY(file_window_at(&scanner->window, state->offset, METADATA_SIZE, &in));
        bool is_full = scanner->batch.records.count >= XRAY_BATCH_SIZE || scanner->batch.notes.count > PAYLOAD_LIMIT;
        if (is_full && *in.at != ARGUMENT)
            break;
        uint64_t before = state->offset;
        if (cursor_left(&in) < (*in.at & 1 ? METADATA_SIZE : FUNCTION_SIZE))
            state->end = state->offset;
        else if (*in.at & 1)
            TRY(decode_metadata(scanner, in));
        else if (decode_functions(scanner, in), state->offset == before)
            return xray_log_damage(scanner->log, before, "its kind is no entry or exit");
    }
    return NULL;
}

// ---- The first pass ----

struct buffer {
    uint32_t tid;
    struct xray_extent extent;
    struct xray_span span;
};

struct walk {
    struct xray_log *log;
    struct xray_scanner scanner;
    uint64_t offset, size;
    bool is_cut, has_typed_events;
    VECTOR(struct buffer) buffers;
};

static void walk_fini(struct walk *walk)
{
    xray_scanner_fini(&walk->scanner);
    vector_fini(&walk->buffers);
}
SCOPE_FINISHES(walk)

// Steps over the filler after a buffer, to the start of the next or the end of the file.
static struct error *find_buffer(struct walk *walk)
{
    uint16_t version = walk->log->header.version;
    walk->scanner.window.end = walk->size;
    while (walk->offset < walk->size) {
        struct cursor in;
        TRY(file_window_at(&walk->scanner.window, walk->offset, 1, &in));
        if (*in.at == EXTENTS || (version < 3 && *in.at == NEW_BUFFER))
            break;
        walk->offset += version >= 3 ? 1 : *in.at & 1 ? METADATA_SIZE : FUNCTION_SIZE;
    }
    return NULL;
}

// The fields of the next record, if it is whole and has this tag. Else the cursor has failed.
static struct cursor take_if(struct cursor *in, uint8_t tag)
{
    struct cursor record = *in;
    if (cursor_left(in) >= METADATA_SIZE && cursor_u8(&record) == tag)
        cursor_take(in, METADATA_SIZE);
    else
        cursor_fail(&record);
    return record;
}

// Reads the records that open a buffer. Its extent is left empty if nothing follows them.
static struct error *read_preamble(struct walk *walk, struct buffer *buffer)
{
    uint16_t version = walk->log->header.version;
    struct cursor in;
    TRY(file_window_at(&walk->scanner.window, walk->offset, 5UL * METADATA_SIZE, &in));
    struct cursor extents = take_if(&in, EXTENTS);
    uint64_t size = cursor_u64(&extents), end = walk->size;
    if (version >= 3 && !extents.failed) {
        uint64_t start = walk->offset + METADATA_SIZE;
        walk->is_cut |= size > walk->size - start;
        end = start + MIN(size, walk->size - start);
        in = cursor_take(&in, MIN(cursor_left(&in), size));
    }
    struct cursor thread = take_if(&in, NEW_BUFFER), clock = take_if(&in, WALL_CLOCK), process = take_if(&in, PROCESS);
    struct cursor cpu = take_if(&in, NEW_CPU);
    uint64_t body = file_window_offset(&walk->scanner.window, in.at);
    *buffer = (struct buffer){.tid = cursor_u32(&thread), .extent = {body, end}};
    if (thread.failed || clock.failed || cpu.failed) {
        if (cursor_left(&in) >= METADATA_SIZE && (version >= 3 || *in.at != EXTENTS))
            return xray_log_damage(walk->log, body, "a buffer must begin with its thread, the wall clock and a CPU");
        walk->is_cut |= end == walk->size && (version < 3 || extents.failed) && cursor_left(&in) < METADATA_SIZE &&
                        (cursor_left(&in) || !thread.failed);
        buffer->extent.offset = buffer->extent.end = cursor_left(&in) < METADATA_SIZE ? end : body;
        return NULL;
    }
    buffer->extent.microseconds = cursor_u64(&clock) * 1000000;
    buffer->extent.microseconds += cursor_u32(&clock);
    buffer->extent.pid = !process.failed ? cursor_u32(&process) : version >= 2 ? buffer->tid : 0;
    buffer->extent.cpu = (uint16_t)cursor_unsigned(&cpu, 2);
    buffer->extent.time = cursor_u64(&cpu);
    return NULL;
}

static struct error *survey_body(struct walk *walk, struct buffer *buffer)
{
    struct xray_scanner *scanner = &walk->scanner;
    struct xray_thread *thread = xray_survey_thread(&walk->log->survey, buffer->tid, buffer->extent.pid);
    scanner->thread = thread;
    scanner->window.end = buffer->extent.end;
    for (scanner->rest = buffer->extent; scanner->rest.offset < scanner->rest.end;) {
        xray_batch_clear(&scanner->batch);
        TRY(decode(scanner));
        xray_survey_see(&walk->log->survey, thread, &scanner->batch, &buffer->span);
        for (size_t i = 0; scanner->batch.notes.count && i < scanner->batch.records.count; i++)
            walk->has_typed_events |= scanner->batch.records.items[i].kind == XRAY_TYPED_EVENT;
    }
    uint64_t stop = scanner->rest.end, limit = buffer->extent.end;
    buffer->extent.end = stop;
    vector_push(&walk->buffers, *buffer);
    walk->offset = limit;
    if (stop == limit)
        return NULL;
    struct cursor in;
    TRY(file_window_at(&scanner->window, stop, METADATA_SIZE, &in));
    if (walk->log->header.version >= 3)
        return walk->is_cut || walk->has_typed_events
                   ? NULL
                   : xray_log_damage(walk->log, stop, "it runs past the end of its buffer");
    if (cursor_left(&in) >= METADATA_SIZE && *in.at != CUSTOM_EVENT && *in.at != TYPED_EVENT)
        walk->offset = stop;
    else
        walk->is_cut = true;
    return NULL;
}

static int compare_buffers(const void *left, const void *right)
{
    const struct xray_extent *a = &((const struct buffer *)left)->extent, *b = &((const struct buffer *)right)->extent;
    if (a->microseconds != b->microseconds)
        return COMPARE(a->microseconds, b->microseconds);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

struct error *xray_flight_survey(struct xray_log *log, uint64_t size)
{
    log->decode = decode;
    SCOPED(walk)
    struct walk walk = {log, xray_scanner_over(log, NULL), sizeof(struct xray_file_header), size};
    for (;;) {
        TRY(find_buffer(&walk));
        if (walk.offset >= size)
            break;
        struct buffer buffer;
        TRY(read_preamble(&walk, &buffer));
        walk.offset = buffer.extent.end;
        if (buffer.extent.offset < buffer.extent.end)
            TRY(survey_body(&walk, &buffer));
    }
    vector_sort(&walk.buffers, compare_buffers);
    vector_each (buffer, &walk.buffers) {
        struct xray_thread *thread = xray_survey_thread(&log->survey, buffer->tid, 0);
        xray_span_append(&thread->span, buffer->span);
        vector_push(&thread->extents, buffer->extent);
    }
    if (walk.is_cut)
        xray_log_warn_of_cut(log, size);
    if (walk.has_typed_events)
        recording_warn(log->recording, "it has typed events, for each of which clang 19's runtime leaves out 16 bytes "
                                       "at the end of a buffer; calls may be missing there");
    return NULL;
}
