#include "formats/perf/file.h"
#include "formats/perf/order.h"

#include <zstd.h>

enum {
    UNPACK_STEP = 256 << 10,
    LONG_RECORD_LIMIT = 256 << 20,
    QUEUE_LIMIT = 256 << 20, // of unpacked records that wait for their turn in a file with no rounds
    FORGET_STEP = 4 << 20,
};

struct perf_reader {
    struct perf_file *file;
    struct cursor in;
    struct perf_order order;
    bool is_ordered, has_ended;
    size_t touched; // bytes of the file since its pages were last given back
    ZSTD_DStream *decoder;
    ZSTD_inBuffer packed;
    bool may_unpack_more;
    byte_vector unpacked, joined;
    size_t unpacked_used;
    bool has_joined;
};

struct perf_reader *perf_reader_create(struct perf_file *file)
{
    struct perf_reader *reader = NEW(struct perf_reader);
    *reader = (struct perf_reader){.file = file, .in = file->data, .order.events = &file->events, .is_ordered = true};
    // Samples cannot be put in order among maps that have no time.
    vector_each (event, &file->events.list)
        reader->is_ordered &= event->time_from_end != 0;
    return reader;
}

void perf_reader_destroy(struct perf_reader *reader)
{
    if (!reader)
        return;
    perf_order_fini(&reader->order);
    ZSTD_freeDStream(reader->decoder);
    vector_fini(&reader->unpacked);
    vector_fini(&reader->joined);
    free(reader);
}

static size_t place_of(const struct perf_reader *reader, const uint8_t *bytes)
{
    return (uintptr_t)bytes - (uintptr_t)reader->file->map.bytes;
}

static bool lies_in_file(const struct perf_reader *reader, const struct perf_record *record)
{
    return place_of(reader, record->bytes) < reader->file->map.size;
}

struct error *perf_reader_damage(const struct perf_reader *reader, const struct perf_record *record)
{
    bool is_plain = lies_in_file(reader, record);
    return error_new("%s: a record of type %u %s byte %zu is damaged: its fields do not fit its size",
                     reader->file->path, record->type, is_plain ? "at" : "that is packed before",
                     place_of(reader, is_plain ? record->bytes : reader->in.at));
}

static inline void touch(struct perf_reader *reader, size_t size)
{
    reader->touched += size;
    if (UNLIKELY(reader->touched > FORGET_STEP)) {
        file_map_forget(&reader->file->map, place_of(reader, reader->in.at), FORGET_STEP);
        reader->touched = 0;
    }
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
            return perf_reader_damage(reader, out);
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
        return perf_reader_damage(reader, record);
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
        return joined->count > LONG_RECORD_LIMIT ? perf_reader_damage(reader, record) : NULL;
    }
    struct cursor in = cursor_over(joined->items, joined->count);
    struct perf_record whole;
    if (!perf_file_take_record(reader->file, &in, &whole))
        return perf_reader_damage(reader, record);
    *record = whole;
    return NULL;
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
    if (reader->in.at > reader->file->described_until)
        perf_file_describe(reader->file, record, lies_in_file(reader, record));
    return is_packed ? begin_unpacking(reader, record) : NULL;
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
        perf_record_prefetch(out, 16);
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
        if (UNLIKELY(reader->order.copied_size > QUEUE_LIMIT)) {
            perf_order_end_round(&reader->order);
            out->size = 0;
            return NULL;
        }
    }
}

struct error *perf_reader_next(struct perf_reader *reader, struct perf_record *out)
{
    while (!perf_order_next(&reader->order, out)) {
        if (reader->has_ended) {
            reader->file->described_until = reader->file->data.end;
            out->size = 0;
            return NULL;
        }
        TRY(scan(reader, out));
        if (out->size)
            return NULL;
    }
    touch(reader, out->size);
    return NULL;
}
