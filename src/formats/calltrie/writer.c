#define ZSTD_STATIC_LINKING_ONLY // for one parameter's number
#include "formats/calltrie/writer.h"

#include "base/bytes.h"
#include "base/output.h"
#include "formats/calltrie/layout.h"
#include "formats/calltrie/records.h"

enum { HELD_EVENT_LIMIT = 4 << 20, EXTRAS_LIMIT = 1 << 20, RECORDS_CHUNK_SIZE = 1 << 20, WRITE_SIZE = 256 << 10 };

// The events of a task's next chunk.
struct columns {
    byte_vector bytes[COLUMN_COUNT];
    size_t count, next_extra;
    uint64_t base_time, time;
};

struct trace_writer {
    const struct recording *recording;
    int descriptor, failure;
    struct records_progress progress;
    size_t tasks_written, held_events;
    uint64_t size;                    // that has left `chunks`
    VECTOR(struct columns *) columns; // by task; NULL while it holds nothing
    VECTOR(uint32_t) holding;         // the tasks that have columns
    byte_vector records, chunks;
    ZSTD_CCtx *packer, *noise_packer;
};

struct trace_writer *trace_writer_create(int descriptor, const struct recording *recording)
{
    struct trace_writer *writer = NEW(struct trace_writer);
    *writer = (struct trace_writer){.recording = recording,
                                    .descriptor = descriptor,
                                    .packer = memory_require(ZSTD_createCCtx()),
                                    .noise_packer = memory_require(ZSTD_createCCtx())};
    ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_minMatch, 7);
    // Time deltas are noise with a skewed distribution: skip the search for matches, and keep the entropy coder.
    ZSTD_CCtx_setParameter(writer->noise_packer, ZSTD_c_compressionLevel, -1000);
    ZSTD_CCtx_setParameter(writer->noise_packer, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(writer->noise_packer, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    struct file_header header = {.version = TRACE_VERSION};
    memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
    if (descriptor >= 0)
        vector_append(&writer->chunks, &header, sizeof(header));
    return writer;
}

static void release_columns(struct trace_writer *writer)
{
    vector_each (task, &writer->holding) {
        SCOPED(memory) struct columns *columns = MOVE(writer->columns.items[*task]);
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            vector_fini(&columns->bytes[i]);
    }
    writer->holding.count = 0;
}

void trace_writer_destroy(struct trace_writer *writer)
{
    if (!writer)
        return;
    release_columns(writer);
    vector_fini(&writer->columns);
    vector_fini(&writer->holding);
    vector_fini(&writer->records);
    vector_fini(&writer->chunks);
    ZSTD_freeCCtx(writer->packer);
    ZSTD_freeCCtx(writer->noise_packer);
    free(writer);
}

static void write_chunks(struct trace_writer *writer)
{
    if (writer->descriptor < 0)
        return;
    writer->size += writer->chunks.count;
    if (!writer->failure && !write_whole(writer->descriptor, writer->chunks.items, writer->chunks.count))
        writer->failure = errno;
    writer->chunks.count = 0;
}

// Returns where the payload starts.
static size_t begin_chunk(struct trace_writer *writer)
{
    vector_extend(&writer->chunks, writer->chunks.count + sizeof(struct chunk_header));
    return writer->chunks.count;
}

static void end_chunk(struct trace_writer *writer, size_t start, struct chunk_header header)
{
    header.size = (uint32_t)(writer->chunks.count - start);
    header.checksum = chunk_checksum(writer->chunks.items + start, header.size);
    header.header_checksum = chunk_header_checksum(&header);
    memcpy(writer->chunks.items + start - sizeof(header), &header, sizeof(header));
    if (writer->chunks.count >= WRITE_SIZE)
        write_chunks(writer);
}

static void write_records(struct trace_writer *writer)
{
    if (writer->descriptor < 0)
        return;
    while (writer->tasks_written < writer->recording->tasks.count)
        records_write_task(&writer->records, writer->recording, (uint32_t)writer->tasks_written++);
    for (bool is_all = false; !is_all; writer->records.count = 0) {
        is_all = records_write_news(&writer->records, RECORDS_CHUNK_SIZE, writer->recording, &writer->progress);
        if (!writer->records.count)
            break;
        size_t start = begin_chunk(writer);
        block_write(&writer->chunks, writer->packer, writer->records.items, writer->records.count);
        end_chunk(writer, start, (struct chunk_header){.type = CHUNK_RECORDS});
    }
}

void trace_writer_update_task(struct trace_writer *writer, uint32_t task)
{
    if (task < writer->tasks_written)
        records_write_task(&writer->records, writer->recording, task);
}

static void write_events(struct trace_writer *writer, uint32_t task)
{
    struct columns *columns = writer->columns.items[task];
    if (!columns->count)
        return;
    write_records(writer);
    size_t start = begin_chunk(writer);
    bytes_put_varint(&writer->chunks, columns->base_time);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        byte_vector *column = &columns->bytes[i];
        bool is_noise = i == COLUMN_DELTAS || i == COLUMN_LONG_DELTAS;
        block_write(&writer->chunks, is_noise ? writer->noise_packer : writer->packer, column->items, column->count);
        column->count = 0;
    }
    end_chunk(writer, start, (struct chunk_header){.type = CHUNK_EVENTS, .task = task, .last_time = columns->time});
    writer->held_events -= columns->count;
    columns->count = columns->next_extra = 0;
}

static void add_extra(struct columns *columns, size_t index, const struct call_event *event, const uint8_t *notes)
{
    byte_vector *extras = &columns->bytes[COLUMN_EXTRAS];
    struct cursor own = notes_of(notes, event->note);
    size_t size = cursor_left(&own);
    uint8_t *at = vector_reserve(extras, 2UL * VARINT_MAX_SIZE + size);
    at = put_varint(put_varint(at, (index - columns->next_extra) << CALL_KIND_BITS | call_kind(event->code)), size);
    extras->count = (size_t)(put_short(at, own.at, size) - extras->items);
    columns->next_extra = index + 1;
}

// An entry's function plus one, and zero for an exit.
static uint32_t number_of(uint32_t code)
{
    return call_function(code) + call_is_entry(code);
}

static void add_high_bytes(struct columns *columns, const struct call_event *events, size_t count)
{
    byte_vector *high = &columns->bytes[COLUMN_HIGH];
    vector_extend(high, columns->count + count);
    uint8_t *bytes = high->items + columns->count;
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(number_of(events[i].code) >> 16);
}

static void add_events(struct columns *columns, const struct call_event *events, size_t count, const uint8_t *notes)
{
    uint16_t *lows = (uint16_t *)vector_reserve(&columns->bytes[COLUMN_LOW], count * sizeof(uint16_t));
    uint8_t *deltas = vector_reserve(&columns->bytes[COLUMN_DELTAS], count);
    uint64_t time = columns->time;
    uint32_t all_numbers = 0;
    for (size_t i = 0; i < count; i++) {
        struct call_event event = events[i];
        uint64_t delta = event.time - time;
        time = event.time;
        if (UNLIKELY(delta >= LONG_DELTA)) {
            bytes_put_varint(&columns->bytes[COLUMN_LONG_DELTAS], delta - LONG_DELTA);
            delta = LONG_DELTA;
        }
        deltas[i] = (uint8_t)delta;
        lows[i] = (uint16_t)number_of(event.code);
        all_numbers |= number_of(event.code);
        if (UNLIKELY(event.note | (call_kind(event.code) & ~(uint32_t)CALL_ENTER)))
            add_extra(columns, columns->count + i, &events[i], notes);
    }
    if (all_numbers > UINT16_MAX || columns->bytes[COLUMN_HIGH].count)
        add_high_bytes(columns, events, count);
    columns->time = time;
    columns->count += count;
    columns->bytes[COLUMN_LOW].count += count * sizeof(uint16_t);
    columns->bytes[COLUMN_DELTAS].count += count;
}

void trace_writer_add_calls(struct trace_writer *writer, struct call_batch batch)
{
    if (!batch.count)
        return;
    vector_extend(&writer->columns, batch.task + 1UL);
    if (!writer->columns.items[batch.task]) {
        writer->columns.items[batch.task] = NEW(struct columns);
        vector_push(&writer->holding, batch.task);
    }
    struct columns *columns = writer->columns.items[batch.task];
    for (size_t done = 0, part; done < batch.count; done += part) {
        if (!columns->count)
            columns->base_time = columns->time = batch.events[done].time;
        part = MIN(batch.count - done, MIN(CHUNK_EVENT_LIMIT - columns->count, 4096));
        add_events(columns, batch.events + done, part, batch.notes);
        writer->held_events += part;
        if (columns->count == CHUNK_EVENT_LIMIT || columns->bytes[COLUMN_EXTRAS].count >= EXTRAS_LIMIT)
            write_events(writer, batch.task);
    }
    if (writer->held_events >= HELD_EVENT_LIMIT)
        trace_writer_flush(writer);
}

void trace_writer_flush(struct trace_writer *writer)
{
    write_records(writer);
    vector_each (task, &writer->holding)
        write_events(writer, *task);
    release_columns(writer);
    write_chunks(writer);
}

byte_vector trace_writer_take_chunks(struct trace_writer *writer)
{
    trace_writer_flush(writer);
    byte_vector chunks = writer->chunks;
    writer->chunks = (byte_vector){0};
    return chunks;
}

void trace_writer_add_chunks(struct trace_writer *writer, const byte_vector *chunks)
{
    trace_writer_flush(writer);
    vector_append(&writer->chunks, chunks->items, chunks->count);
}

uint64_t trace_writer_size(const struct trace_writer *writer)
{
    return writer->size + writer->chunks.count + writer->held_events / 2;
}

bool trace_writer_has_failed(const struct trace_writer *writer)
{
    return writer->failure;
}

struct error *trace_writer_finish(struct trace_writer *writer)
{
    trace_writer_flush(writer);
    end_chunk(writer, begin_chunk(writer), (struct chunk_header){.type = CHUNK_END});
    write_chunks(writer);
    if (writer->failure)
        return error_new("%s: cannot write: %s; it holds the calls up to then", writer->recording->path,
                         strerror(writer->failure));
    return NULL;
}
