// Basic-mode logs: records of one size, which each thread writes in runs.
#include "base/workers.h"
#include "formats/xray/spool.h"
#include "model/values.h"

enum {
    RECORD_SIZE = sizeof(struct xray_basic_record),
    FIRST_OFFSET = sizeof(struct xray_file_header),
    GAP_LIMIT = 16 << 10, // stepping over this much of other threads is cheaper than another read
    REREAD_LIMIT = 4,     // past this many passes over the file in all, regrouping it is cheaper
    REREAD_SLACK = 4 << 20,
};

// The records that the window holds from `offset` on.
struct run {
    const struct xray_basic_record *at, *end;
};

static struct error *run_at(struct file_window *window, uint64_t offset, struct run *out)
{
    struct cursor in;
    TRY(file_window_at(window, offset, (ARGUMENT_LIMIT + 2) * RECORD_SIZE, &in));
    *out = (struct run){(const void *)in.at, (const void *)in.end};
    // Never part a call from its arguments.
    if (file_window_offset(window, in.end) < window->end) {
        const struct xray_basic_record *call = out->end - 1;
        while (call > out->at && call->type == XRAY_BASIC_ARGUMENT)
            call--;
        out->end = call > out->at ? call : out->end;
    }
    return NULL;
}

static uint64_t offset_of(const struct file_window *window, const struct xray_basic_record *record)
{
    return file_window_offset(window, (const uint8_t *)record);
}

// ---- Decoding ----

// Gives the arguments at the start of `run` to `record`, and returns what follows them.
static const struct xray_basic_record *take_arguments(struct run run, struct xray_record *record, byte_vector *notes)
{
    uint64_t values[ARGUMENT_LIMIT];
    size_t count = 0;
    for (; run.at < run.end && run.at->type == XRAY_BASIC_ARGUMENT && count < ARGUMENT_LIMIT; run.at++)
        values[count++] = run.at->argument.value;
    record->note = notes_add(notes, 0, NOTE_VALUES, values, count * sizeof(*values));
    return run.at;
}

// A scanner without a thread takes the records of all.
static struct error *decode(struct xray_scanner *scanner)
{
    struct run run;
    TRY(run_at(&scanner->window, scanner->rest.offset, &run));
    struct xray_record *out = vector_reserve(&scanner->batch.records, XRAY_BATCH_SIZE);
    const struct xray_basic_record *stop = run.at + MIN(run.end - run.at, XRAY_BATCH_SIZE);
    uint32_t tid = scanner->thread ? scanner->thread->tid : 0, tid_mask = scanner->thread ? UINT32_MAX : 0;
    uint64_t bias = offset_of(&scanner->window, run.at) - (uintptr_t)run.at;
    while (run.at < stop) {
        const struct xray_basic_record *raw = run.at++;
        // Whose turn it is cannot be predicted, so the record is written either way.
        bool is_wanted = !(raw->type | ((raw->tid & tid_mask) ^ tid));
        *out = (struct xray_record){.time = raw->time,
                                    .place = (uintptr_t)raw + bias,
                                    .function = raw->function,
                                    .tid = raw->tid,
                                    .pid = raw->pid,
                                    .cpu = raw->cpu,
                                    .kind = raw->kind & XRAY_ENTER_ARGUMENTS};
        out += is_wanted;
        if (run.at < run.end && UNLIKELY(run.at->type == XRAY_BASIC_ARGUMENT) && is_wanted)
            run.at = take_arguments(run, out - 1, &scanner->batch.notes);
    }
    scanner->batch.records.count = (size_t)(out - scanner->batch.records.items);
    scanner->rest.offset = offset_of(&scanner->window, run.at);
    return NULL;
}

// ---- The first pass ----

struct pass {
    struct xray_log *log;
    uint64_t offset, end; // of what no part has taken yet
    struct error *error;
};

// Surveys one slice of the file after another. Its survey has the threads of just the last.
struct part {
    struct pass *pass;
    const struct xray_log *log;
    uint64_t offset;
    struct file_window window;
    struct xray_survey survey;
    struct error *error;
};

static void add_extent(struct xray_thread *thread, struct xray_extent extent)
{
    if (thread->extents.count && extent.offset - vector_last(&thread->extents)->end <= GAP_LIMIT)
        vector_last(&thread->extents)->end = extent.end;
    else
        vector_push(&thread->extents, extent);
}

static const char *fault_of(const struct xray_basic_record *record, const struct xray_basic_record *call)
{
    if (record->type == XRAY_BASIC_CALL)
        return "its kind is none of entry, exit, tail exit and entry with an argument";
    if (record->type != XRAY_BASIC_ARGUMENT)
        return "its type is neither a call nor an argument";
    if (!call || call->function != record->function || call->tid != record->argument.tid)
        return "it is an argument that does not follow its call";
    return record - call > ARGUMENT_LIMIT ? "its call has more than 32 arguments" : NULL;
}

// Records of one thread that lie close together, and whose times do not fall. Threads may take turns record by record,
// so several stretches are open at once, where their tids find them quickly.
struct stretch {
    uint32_t tid, pid;
    uint64_t first_time, last_time;
    uint64_t offset, end; // both zero if it has no record
};

enum { STRETCH_COUNT = 256 };

static void close_stretch(struct part *part, const struct stretch *stretch)
{
    if (!stretch->end)
        return;
    // Before version 3, the place of the pid is padding.
    struct xray_thread *thread =
        xray_survey_thread(&part->survey, stretch->tid, part->log->header.version >= 3 ? stretch->pid : 0);
    xray_span_append(&thread->span, (struct xray_span){true, stretch->first_time, stretch->last_time});
    add_extent(thread, (struct xray_extent){stretch->offset, stretch->end});
}

// Steps over the calls that just go on from the one before, and returns the last of them.
static const struct xray_basic_record *follow_stretch(const struct xray_survey *survey, struct run run)
{
    const uint8_t *is_known = survey->low_functions.items;
    size_t count = survey->low_functions.count;
    uint32_t tid = run.at->tid;
    uint64_t time = run.at->time;
    const struct xray_basic_record *at = run.at + 1;
    for (;
         at < run.end && LIKELY(at->type == XRAY_BASIC_CALL && at->kind <= XRAY_ENTER_ARGUMENTS) &&
         LIKELY(at->tid == tid && at->time >= time) && LIKELY((uint32_t)at->function < count && is_known[at->function]);
         at++)
        time = at->time;
    return at - 1;
}

static struct error *survey_run(struct part *part, struct run run, uint64_t offset, struct stretch *stretches)
{
    // Where threads take turns, it does not pay to try after each record.
    enum { TRY_EVERY = 16 * RECORD_SIZE };
    const struct xray_basic_record *call = NULL;
    for (const struct xray_basic_record *at = run.at; at < run.end; at++, offset += RECORD_SIZE) {
        if (UNLIKELY(at->type != XRAY_BASIC_CALL || at->kind > XRAY_ENTER_ARGUMENTS)) {
            if (fault_of(at, call))
                return xray_log_damage(part->log, offset, fault_of(at, call));
            xray_survey_see_function(&part->survey, at->function, (size_t)(at - call));
            stretches[at->argument.tid % STRETCH_COUNT].end = offset + RECORD_SIZE;
            continue;
        }
        struct stretch *stretch = &stretches[at->tid % STRETCH_COUNT];
        if (UNLIKELY(stretch->tid != at->tid || at->time < stretch->last_time || offset - stretch->end > GAP_LIMIT)) {
            close_stretch(part, stretch);
            *stretch = (struct stretch){at->tid, at->pid, .first_time = at->time, .offset = offset};
        }
        xray_survey_see_function(&part->survey, at->function, 0);
        call = offset % TRY_EVERY ? at : follow_stretch(&part->survey, (struct run){at, run.end});
        offset += (size_t)(call - at) * RECORD_SIZE;
        at = call;
        stretch->last_time = at->time;
        stretch->end = offset + RECORD_SIZE;
    }
    return NULL;
}

static struct error *survey_range(struct part *part)
{
    struct stretch stretches[STRETCH_COUNT];
    for (uint32_t i = 0; i < STRETCH_COUNT; i++)
        stretches[i] = (struct stretch){.tid = i + 1}; // which no record of this place has
    for (uint64_t offset = part->offset; offset < part->window.end;) {
        struct run run;
        TRY(run_at(&part->window, offset, &run));
        TRY(survey_run(part, run, offset, stretches));
        offset = offset_of(&part->window, run.end);
    }
    for (size_t i = 0; i < STRETCH_COUNT; i++)
        close_stretch(part, &stretches[i]);
    return NULL;
}

// Moves a boundary past the arguments that it falls among.
static struct error *find_boundary(struct part *part, uint64_t *offset)
{
    part->window.end = MIN(*offset + ARGUMENT_LIMIT * RECORD_SIZE, part->pass->end);
    struct run run;
    TRY(run_at(&part->window, *offset, &run));
    for (; run.at < run.end && run.at->type == XRAY_BASIC_ARGUMENT; run.at++)
        *offset += RECORD_SIZE;
    return NULL;
}

static bool take_slice(void *context)
{
    struct part *part = context;
    struct pass *pass = part->pass;
    part->offset = pass->offset;
    pass->offset = MIN(pass->offset + XRAY_SLICE_SIZE, pass->end);
    if (pass->offset < pass->end)
        part->error = find_boundary(part, &pass->offset);
    part->window.end = pass->offset;
    return part->offset < pass->end;
}

static bool survey_slice(void *context)
{
    struct part *part = context;
    part->error = part->error ? part->error : survey_range(part);
    return true;
}

static bool add_slice(void *context)
{
    struct part *part = context;
    vector_each (other, &part->survey.threads) {
        struct xray_thread *thread = xray_survey_thread(&part->pass->log->survey, other->tid, other->pid);
        xray_span_append(&thread->span, other->span);
        vector_append(&thread->extents, other->extents.items, other->extents.count);
    }
    xray_survey_forget_threads(&part->survey);
    part->pass->error = MOVE(part->error);
    return !part->pass->error;
}

static struct error *survey_in_slices(struct xray_log *log, uint64_t end, size_t jobs)
{
    static const struct relay_stage stages[] = {{take_slice, true}, {survey_slice, false}, {add_slice, true}};
    struct pass pass = {log, FIRST_OFFSET, end};
    size_t count = MIN(workers_count(jobs), end / XRAY_SLICE_SIZE + 1);
    SCOPED(memory) struct part *parts = NEW_ARRAY(struct part, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct part){&pass, log, .window = {log->recording->path, log->descriptor}};
    workers_relay(parts, sizeof(*parts), count, stages, COUNT_OF(stages));
    for (struct part *part = parts; part < parts + count; part++) {
        map_each (entry, &part->survey.functions)
            xray_survey_add_function(&log->survey, (uint32_t)entry->key, entry->value - 1);
        xray_survey_fini(&part->survey);
        file_window_fini(&part->window);
        error_destroy(part->error);
    }
    return pass.error;
}

// In a log that has been sorted by time, the threads take turns record by record.
static struct error *regroup(struct xray_log *log, uint64_t end)
{
    SCOPED(xray_spool) struct xray_spool spool;
    TRY(xray_spool_init(&spool));
    SCOPED(xray_scanner) struct xray_scanner scanner = xray_scanner_over(log, NULL);
    scanner.window.end = end;
    for (scanner.rest.offset = FIRST_OFFSET; scanner.rest.offset < end; xray_batch_clear(&scanner.batch)) {
        TRY(decode(&scanner));
        vector_each (record, &scanner.batch.records)
            TRY(xray_spool_add(&spool, record, scanner.batch.notes.items));
    }
    return xray_spool_finish(&spool, log);
}

struct error *xray_basic_survey(struct xray_log *log, uint64_t size, size_t jobs)
{
    uint64_t end = size - size % RECORD_SIZE, to_read = 0;
    if (end < size)
        xray_log_warn_of_cut(log, end);
    log->decode = decode;
    log->is_raw = true;
    TRY(survey_in_slices(log, end, jobs));
    vector_each (thread, &log->survey.threads)
        vector_each (extent, &thread->extents)
            to_read += extent->end - extent->offset;
    return to_read > REREAD_LIMIT * end + REREAD_SLACK ? regroup(log, end) : NULL;
}
