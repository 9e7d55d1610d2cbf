#include "formats/perf/reader.h"

#include "base/workers.h"
#include "formats/perf/order.h"
#include "formats/perf/pages.h"

#include <stdatomic.h>
#include <zstd.h>

enum {
    UNPACK_STEP = WORK_SIZE(256 << 10),
    LONG_RECORD_LIMIT = 64 << 20,
    QUEUE_LIMIT = 128 << 20, // of unpacked records that wait for their turn in a file with no rounds
    FORGET_STEP = 4 << 20,
    HOLD_LIMIT = 64 << 20,
    SCAN_STEP = WORK_SIZE(256 << 10),
    BATCH_RECORDS = WORK_SIZE(4096),
    BATCH_SIZE = 4 << 20,
    BATCH_COPIES = 256 << 10,
};

struct perf_reader {
    struct perf_file *file;
    const struct perf_visitor *visitor;
    size_t taken_count;            // of batches
    atomic_size_t delivered_count; // SIZE_MAX once one has failed
    bool has_taken_all;
    struct error *error; // of the batches that were delivered
    struct cursor in;
    struct perf_order order;
    bool is_ordered, has_ended;
    size_t touched; // bytes of the file since its pages were last given back
    size_t largest_batch;
    struct page_window window;
    ZSTD_DStream *decoder;
    ZSTD_inBuffer packed;
    bool may_unpack_more;
    byte_vector unpacked, joined;
    size_t unpacked_used;
    bool has_joined;
};

// One worker's.
struct batch {
    struct perf_reader *reader;
    void *part;
    struct perf_record records[BATCH_RECORDS];
    size_t count, size;
    byte_vector copies; // of those that do not lie in the file
    size_t end;         // how far the file had been read
    struct page_work pages;
    struct error *error; // that comes after the records
};

static void perf_reader_fini(struct perf_reader *reader)
{
    perf_order_fini(&reader->order);
    ZSTD_freeDStream(reader->decoder);
    vector_fini(&reader->unpacked);
    vector_fini(&reader->joined);
}
SCOPE_FINISHES(perf_reader)

static size_t place_of(const struct perf_reader *reader, const uint8_t *bytes)
{
    return (uintptr_t)bytes - (uintptr_t)reader->file->map.bytes;
}

static bool lies_in_file(const struct perf_reader *reader, const struct perf_record *record)
{
    return place_of(reader, record->bytes) < reader->file->map.size;
}

static struct error *damage_before(const struct perf_reader *reader, const struct perf_record *record, size_t end)
{
    bool is_plain = lies_in_file(reader, record);
    return error_new("%s: a record of type %u %s byte %zu is damaged: its fields do not fit its size",
                     reader->file->path, record->type, is_plain ? "at" : "that is packed before",
                     is_plain ? place_of(reader, record->bytes) : end);
}

static struct error *damage(const struct perf_reader *reader, const struct perf_record *record)
{
    return damage_before(reader, record, place_of(reader, reader->in.at));
}

// Where records wait for long, as in a file with no rounds, they are better read twice than held.
static inline void touch(struct perf_reader *reader, size_t size)
{
    reader->touched += size;
    if (LIKELY(reader->touched < FORGET_STEP))
        return;
    size_t scanned = place_of(reader, reader->in.at);
    reader->touched = 0;
    if (scanned - reader->window.forgotten > HOLD_LIMIT)
        file_map_forget(&reader->file->map, scanned, FORGET_STEP);
}

// All the packed records of a file are one zstd stream, and a record may straddle two of them.
static struct error *unpack_more(struct perf_reader *reader)
{
    byte_vector *bytes = &reader->unpacked;
    if (reader->unpacked_used)
        memmove(bytes->items, bytes->items + reader->unpacked_used, bytes->count - reader->unpacked_used);
    bytes->count -= reader->unpacked_used;
    reader->unpacked_used = 0;
    ZSTD_outBuffer out = {vector_reserve(bytes, UNPACK_STEP), UNPACK_STEP, 0};
    size_t result = ZSTD_decompressStream(reader->decoder, &out, &reader->packed);
    bytes->count += out.pos;
    if (ZSTD_isError(result) || bytes->count > LONG_RECORD_LIMIT)
        return error_new("%s: the packed records before byte %zu are damaged: %s", reader->file->path,
                         place_of(reader, reader->in.at),
                         ZSTD_isError(result) ? ZSTD_getErrorName(result) : "one has no end");
    reader->may_unpack_more = reader->packed.pos < reader->packed.size || out.pos == out.size;
    return NULL;
}

static struct error *take_unpacked(struct perf_reader *reader, struct perf_record *out, bool *found)
{
    for (;;) {
        struct cursor in = cursor_over(reader->unpacked.items, reader->unpacked.count);
        in.at += reader->unpacked_used;
        *found = perf_file_take_record(reader->file, &in, out);
        reader->unpacked_used = reader->unpacked.count - cursor_left(&in);
        if (!*found && cursor_left(&in) >= RECORD_HEADER_SIZE && out->size < RECORD_HEADER_SIZE)
            return damage(reader, out);
        if (*found || !reader->may_unpack_more)
            return NULL;
        TRY(unpack_more(reader));
    }
}

static struct error *begin_unpacking(struct perf_reader *reader, const struct perf_record *record)
{
    struct cursor body = perf_record_body(record);
    if (record->type == RECORD_COMPRESSED_SIZED)
        body = cursor_take(&body, cursor_u64(&body));
    if (body.failed || !lies_in_file(reader, record))
        return damage(reader, record);
    if (!reader->decoder)
        reader->decoder = memory_require(ZSTD_createDStream());
    reader->packed = (ZSTD_inBuffer){body.at, cursor_left(&body), 0};
    reader->may_unpack_more = true;
    return NULL;
}

// Only a file that was never finished, or a pipe, may end in something that is no record.
static struct error *end_records(struct perf_reader *reader)
{
    struct perf_file *file = reader->file;
    if (cursor_left(&reader->in) && !file->is_cut && !file->is_pipe)
        return error_new("%s: the record at byte %zu is damaged: its size does not fit the file", file->path,
                         place_of(reader, reader->in.at));
    file->is_cut |= cursor_left(&reader->in) || reader->unpacked_used < reader->unpacked.count;
    reader->has_ended = true;
    perf_order_end(&reader->order);
    return NULL;
}

// Turns the end of a split record into the whole one.
static struct error *join(struct perf_reader *reader, struct perf_record *record)
{
    byte_vector *joined = &reader->joined;
    if (reader->has_joined)
        joined->count = 0;
    reader->has_joined = record->type == RECORD_SPLIT_END;
    if (!reader->has_joined) {
        vector_append(joined, record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE);
        return joined->count > LONG_RECORD_LIMIT
                   ? error_new("%s: the split record before byte %zu is longer than %d MiB", reader->file->path,
                               place_of(reader, reader->in.at), LONG_RECORD_LIMIT >> 20)
                   : NULL;
    }
    struct cursor in = cursor_over(joined->items, joined->count);
    struct perf_record whole;
    if (!perf_file_take_record(reader->file, &in, &whole))
        return damage(reader, record);
    *record = whole;
    return NULL;
}

// The other workers read the file's events, which seldom change. False if a batch has failed, so that the wait is vain.
static bool await_earlier_batches(const struct perf_reader *reader)
{
    enum { PAUSE = 50 }; // microseconds
    while (reader->delivered_count < reader->taken_count)
        usleep(PAUSE);
    return reader->delivered_count != SIZE_MAX;
}

// Acts on a record that a recorder added, and tells whether it was only part of the container.
static struct error *unwrap(struct perf_reader *reader, struct perf_record *record, bool *is_spent)
{
    if (record->type == RECORD_SPLIT || record->type == RECORD_SPLIT_END)
        TRY(join(reader, record));
    bool is_packed = record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED_SIZED;
    *is_spent = is_packed || record->type == RECORD_ROUND || record->type == RECORD_SPLIT;
    if (record->type == RECORD_ROUND)
        perf_order_end_round(&reader->order);
    if (!*is_spent && reader->in.at > reader->file->described_until && await_earlier_batches(reader))
        perf_file_describe(reader->file, record, lies_in_file(reader, record));
    return is_packed ? begin_unpacking(reader, record) : NULL;
}

static void extend_run(struct perf_reader *reader)
{
    struct cursor near = cursor_over(reader->in.at, MIN(cursor_left(&reader->in), SCAN_STEP));
    perf_order_extend(&reader->order, &near);
    touch(reader, (size_t)(near.at - reader->in.at));
    reader->in.at = near.at;
}

// Queues records until a round ends. Stops early, with a size in `out`, at a record that acts where it stands.
static struct error *scan(struct perf_reader *reader, struct perf_record *out)
{
    for (;;) {
        bool is_unpacked = false, is_spent = false;
        if (reader->decoder)
            TRY(take_unpacked(reader, out, &is_unpacked));
        if (!is_unpacked && !perf_file_take_record(reader->file, &reader->in, out)) {
            out->size = 0;
            return end_records(reader);
        }
        touch(reader, is_unpacked ? 0 : out->size);
        if (UNLIKELY(out->type >= RECORD_ATTRIBUTES))
            TRY(unwrap(reader, out, &is_spent));
        perf_record_identify(out, &reader->file->events);
        if (UNLIKELY(is_spent)) {
            out->size = 0;
            return NULL;
        }
        if (UNLIKELY(!reader->is_ordered || !out->time || out->time == UINT64_MAX))
            return NULL;
        perf_order_add(&reader->order, out, !lies_in_file(reader, out));
        if (!is_unpacked)
            extend_run(reader);
        if (UNLIKELY(reader->decoder && perf_order_size(&reader->order) > QUEUE_LIMIT)) {
            perf_order_end_round(&reader->order);
            out->size = 0;
            return NULL;
        }
    }
}

// ---- Batches ----

// Takes in the `count` records after the batch's last. Copies get their address when the batch is full.
static void keep_records(struct batch *batch, size_t count)
{
    size_t size = 0;
    for (struct perf_record *record = batch->records + batch->count, *end = record + count; record < end; record++) {
        size += record->size;
        if (UNLIKELY(!lies_in_file(batch->reader, record))) {
            vector_append(&batch->copies, record->bytes, record->size);
            record->bytes = NULL;
        }
    }
    batch->count += count;
    batch->size += size;
}

static void place_copies(struct batch *batch)
{
    size_t used = 0;
    for (struct perf_record *record = batch->records; used < batch->copies.count; record++)
        if (!record->bytes) {
            record->bytes = batch->copies.items + used;
            used += record->size;
        }
}

static struct error *fill(struct batch *batch, bool *has_more)
{
    struct perf_reader *reader = batch->reader;
    while (batch->count < BATCH_RECORDS && batch->size < BATCH_SIZE && batch->copies.count < BATCH_COPIES) {
        struct perf_record *next = batch->records + batch->count;
        size_t count = perf_order_next(&reader->order, next, BATCH_RECORDS - batch->count, BATCH_COPIES);
        if (!count && reader->has_ended)
            return NULL;
        if (!count)
            TRY(scan(reader, next));
        keep_records(batch, count ? count : next->size != 0);
    }
    *has_more = true;
    return NULL;
}

static bool take_batch(void *part)
{
    struct batch *batch = part;
    struct perf_reader *reader = batch->reader;
    bool has_more = false;
    if (reader->has_taken_all)
        return false;
    batch->count = batch->size = batch->copies.count = 0;
    batch->error = fill(batch, &has_more);
    batch->end = place_of(reader, reader->in.at);
    place_copies(batch);
    touch(reader, batch->size - batch->copies.count);
    reader->largest_batch = MAX(reader->largest_batch, batch->size - batch->copies.count);
    size_t behind = perf_order_span(&reader->order, reader->in.at) + reader->visitor->count * reader->largest_batch;
    batch->pages =
        page_window_plan(&reader->window, batch->end - MIN(batch->end, behind), batch->end, reader->largest_batch);
    reader->taken_count++;
    reader->has_taken_all = !has_more;
    return true;
}

static bool prepare_batch(void *part)
{
    const struct batch *batch = part;
    page_work_do(&batch->reader->file->map, batch->pages);
    if (batch->reader->visitor->prepare)
        batch->reader->visitor->prepare(batch->part, batch->records, batch->count);
    return true;
}

static bool deliver_batch(void *part)
{
    struct batch *batch = part;
    struct perf_reader *reader = batch->reader;
    size_t done = reader->visitor->apply(batch->part, batch->records, batch->count);
    reader->error = reader->visitor->check(batch->part);
    if (!reader->error)
        reader->error =
            done < batch->count ? damage_before(reader, &batch->records[done], batch->end) : MOVE(batch->error);
    reader->delivered_count = reader->error ? SIZE_MAX : reader->delivered_count + 1;
    return !reader->error;
}

size_t perf_file_workers(const struct perf_file *file, size_t jobs)
{
    // A short recording is mostly addresses that are met for the first time, which one worker settles sooner than two.
    enum { LEAST_SHARE = WORK_SIZE(1 << 20), USUAL_SHARE = WORK_SIZE(32 << 20) };
    enum { PACKING = 16 }; // about as much as samples shrink
    size_t size = cursor_left(&file->data) * (file->features[FEATURE_COMPRESSION].at ? PACKING : 1);
    return MIN(workers_count(jobs), size / (jobs ? LEAST_SHARE : USUAL_SHARE) + 1);
}

struct error *perf_file_read(struct perf_file *file, const struct perf_visitor *visitor)
{
    SCOPED(perf_reader)
    struct perf_reader reader = {file, visitor, .in = file->data, .order.events = &file->events, .is_ordered = true};
    reader.window = (struct page_window){&file->map, visitor->count > 1};
    // Samples cannot be put in order among maps that have no time.
    vector_each (event, &file->events.list)
        reader.is_ordered &= event->time_from_end != 0;
    SCOPED(memory) struct batch *batches = NEW_ARRAY(struct batch, visitor->count);
    for (size_t i = 0; i < visitor->count; i++) {
        batches[i].reader = &reader;
        batches[i].part = (char *)visitor->parts + i * visitor->part_size;
    }
    static const struct relay_stage stages[] = {{take_batch, true}, {prepare_batch, false}, {deliver_batch, true}};
    workers_relay(batches, sizeof(*batches), visitor->count, stages, COUNT_OF(stages));
    for (size_t i = 0; i < visitor->count; i++) {
        vector_fini(&batches[i].copies);
        error_destroy(batches[i].error);
    }
    file_map_forget(&file->map, 0, 0);
    file->described_until = reader.error ? file->described_until : file->data.end;
    return reader.error;
}
