#include "formats/xray/spool.h"

#include "base/file.h"
#include "base/output.h"

enum { BLOCK_SIZE = 64 << 10, HELD_LIMIT = 16 << 20 };

// An extent is one block: this, the records, and their notes.
typedef uint64_t record_count;

struct error *xray_spool_init(struct xray_spool *spool)
{
    *spool = (struct xray_spool){0};
    return file_create_temporary(&spool->descriptor);
}

static size_t size_of(const struct xray_batch *batch)
{
    return batch->records.count * sizeof(struct xray_record) + batch->notes.count;
}

static struct error *write_block(struct xray_spool *spool, size_t number)
{
    struct xray_batch *batch = &spool->waiting.items[number];
    struct xray_thread *thread = &spool->survey.threads.items[number];
    record_count count = batch->records.count;
    if (!count)
        return NULL;
    if (!write_whole(spool->descriptor, &count, sizeof(count)) ||
        !write_whole(spool->descriptor, batch->records.items, count * sizeof(struct xray_record)) ||
        !write_whole(spool->descriptor, batch->notes.items, batch->notes.count))
        return error_system("cannot write a temporary file (TMPDIR names another folder)");
    xray_survey_see(&spool->survey, thread, batch, &thread->span);
    vector_push(&thread->extents, (struct xray_extent){spool->size, spool->size + sizeof(count) + size_of(batch)});
    spool->size = vector_last(&thread->extents)->end;
    spool->held -= size_of(batch);
    xray_batch_fini(batch);
    return NULL;
}

static struct error *write_all(struct xray_spool *spool)
{
    for (size_t i = 0; i < spool->waiting.count; i++)
        TRY(write_block(spool, i));
    return NULL;
}

struct error *xray_spool_add(struct xray_spool *spool, const struct xray_record *record, const uint8_t *notes)
{
    const struct xray_thread *thread = xray_survey_thread(&spool->survey, record->tid, record->pid);
    size_t number = (size_t)(thread - spool->survey.threads.items);
    vector_extend(&spool->waiting, number + 1);
    struct xray_batch *batch = &spool->waiting.items[number];
    size_t before = size_of(batch);
    xray_batch_add(batch, record, notes);
    spool->held += size_of(batch) - before;
    return spool->held > HELD_LIMIT      ? write_all(spool)
           : size_of(batch) > BLOCK_SIZE ? write_block(spool, number)
                                         : NULL;
}

static struct error *decode(struct xray_scanner *scanner)
{
    struct cursor in;
    TRY(file_window_at(&scanner->window, scanner->rest.offset, scanner->rest.end - scanner->rest.offset, &in));
    record_count count = cursor_u64(&in);
    vector_append(&scanner->batch.records, cursor_take(&in, count * sizeof(struct xray_record)).at, count);
    vector_append(&scanner->batch.notes, in.at, cursor_left(&in));
    scanner->rest.offset = scanner->rest.end;
    return NULL;
}

struct error *xray_spool_finish(struct xray_spool *spool, struct xray_log *log)
{
    TRY(write_all(spool));
    struct xray_log old = *log;
    log->descriptor = spool->descriptor;
    log->survey = spool->survey;
    log->decode = decode;
    log->is_raw = false;
    spool->descriptor = old.descriptor;
    spool->survey = old.survey;
    return NULL;
}

void xray_spool_fini(struct xray_spool *spool)
{
    descriptor_leave_scope(&spool->descriptor);
    xray_survey_fini(&spool->survey);
    vector_each (batch, &spool->waiting)
        xray_batch_fini(batch);
    vector_fini(&spool->waiting);
}
