#define ZSTD_STATIC_LINKING_ONLY // for one parameter's number
#include "formats/calltrie/writer.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/output.h"
#include "formats/calltrie/layout.h"
#include "formats/calltrie/records.h"

enum { HELD_EVENT_LIMIT = 4 << 20, EXTRAS_LIMIT = 256 << 10, RECORDS_CHUNK_SIZE = 1 << 20, WRITE_SIZE = 256 << 10 };

// Time deltas are noise with a skewed distribution: they skip the search for matches, and keep the entropy coder.
enum packer { FOR_MOST, FOR_NOISE, FOR_VALUES, PACKER_COUNT };
static const int packer_levels[PACKER_COUNT] = {[FOR_MOST] = 1, [FOR_NOISE] = -1000, [FOR_VALUES] = -4};
static const enum packer packer_of_column[COLUMN_COUNT] = {
    [COLUMN_DELTAS] = FOR_NOISE, [COLUMN_LONG_DELTAS] = FOR_NOISE, [COLUMN_EXTRAS] = FOR_VALUES};

// The events of a task's next chunk.
struct columns {
    byte_vector bytes[COLUMN_COUNT];
    size_t count, next_extra;
    uint64_t base_time, time;
};

// How quickly some work has gone lately.
struct pace {
    uint64_t taken, made; // bytes
    uint64_t time;
};

static void pace_add(struct pace *pace, size_t taken, size_t made, uint64_t start)
{
    enum { MEMORY = 64 };
    pace->taken += taken - pace->taken / MEMORY;
    pace->made += made - pace->made / MEMORY;
    pace->time += monotonic_now() - start - pace->time / MEMORY;
}

struct trace_writer {
    const struct recording *recording;
    int descriptor, failure;
    struct records_progress progress;
    size_t tasks_written, held_events;
    uint64_t size;                    // that has left `chunks`
    VECTOR(struct columns *) columns; // by task; NULL while it holds nothing
    VECTOR(uint32_t) holding;         // the tasks that have columns
    byte_vector records, chunks;
    ZSTD_CCtx *packers[PACKER_COUNT];
    bool is_hurried;
    struct pace writing, packing;
};

struct trace_writer *trace_writer_create(int descriptor, const struct recording *recording)
{
    struct trace_writer *writer = NEW(struct trace_writer);
    *writer = (struct trace_writer){.recording = recording, .descriptor = descriptor};
    for (size_t i = 0; i < PACKER_COUNT; i++) {
        writer->packers[i] = memory_require(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(writer->packers[i], ZSTD_c_compressionLevel, packer_levels[i]);
        ZSTD_CCtx_setParameter(writer->packers[i], ZSTD_c_minMatch, 7);
    }
    ZSTD_CCtx_setParameter(writer->packers[FOR_NOISE], ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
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
    for (size_t i = 0; i < PACKER_COUNT; i++)
        ZSTD_freeCCtx(writer->packers[i]);
    free(writer);
}

static void write_chunks(struct trace_writer *writer)
{
    if (writer->descriptor < 0)
        return;
    writer->size += writer->chunks.count;
    uint64_t start = monotonic_now();
    if (!writer->failure && !write_whole(writer->descriptor, writer->chunks.items, writer->chunks.count))
        writer->failure = errno;
    pace_add(&writer->writing, writer->chunks.count, 0, start);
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
        block_write(&writer->chunks, writer->packers[FOR_MOST], writer->records.items, writer->records.count);
        end_chunk(writer, start, (struct chunk_header){.type = CHUNK_RECORDS});
    }
}

void trace_writer_update_task(struct trace_writer *writer, uint32_t task)
{
    if (task < writer->tasks_written)
        records_write_task(&writer->records, writer->recording, task);
}

// Only calls with many values come faster than they pack, and not those that shrink to a tenth. A write that needs new
// memory can take as long as packing, so the disk counts as slow only well past that.
static bool should_pack(const struct trace_writer *writer, const struct columns *columns)
{
    const struct pace *writing = &writer->writing, *packing = &writer->packing;
    return !writer->is_hurried || columns->bytes[COLUMN_EXTRAS].count < EXTRAS_LIMIT ||
           packing->made * 10 <= packing->taken ||
           (double)writing->time * (double)packing->taken > 3 * (double)packing->time * (double)writing->taken;
}

static void write_columns(struct trace_writer *writer, struct columns *columns)
{
    bool packs = should_pack(writer, columns);
    uint64_t start = monotonic_now();
    size_t size = 0, before = writer->chunks.count;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        byte_vector *column = &columns->bytes[i];
        block_write(&writer->chunks, packs ? writer->packers[packer_of_column[i]] : NULL, column->items, column->count);
        size += column->count;
        column->count = 0;
    }
    if (packs)
        pace_add(&writer->packing, size, writer->chunks.count - before, start);
}

static void write_events(struct trace_writer *writer, uint32_t task)
{
    struct columns *columns = writer->columns.items[task];
    if (!columns->count)
        return;
    write_records(writer);
    size_t start = begin_chunk(writer);
    bytes_put_varint(&writer->chunks, columns->base_time);
    write_columns(writer, columns);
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

static inline uint32_t has_extra(const struct call_event *event)
{
    return event->note | (call_kind(event->code) & ~(uint32_t)CALL_ENTER);
}

// As add_extra() for each ordinary event that has notes, as long as they are small and close together. Which events
// have any is hard to predict, so no branch depends on that. Returns the first event that it has left.
static size_t add_dense_extras(struct columns *columns, const struct call_event *events, size_t first, size_t count,
                               const uint8_t *notes)
{
    enum { COPY_SIZE = 32, SIZE_LIMIT = 3 * COPY_SIZE, ONE_BYTE = 0x80 };
    if (events[count - 1].note <= SIZE_LIMIT)
        return first;
    // Copies run past a note's end, so they must stay clear of the last.
    const uint32_t note_limit = events[count - 1].note - SIZE_LIMIT;
    byte_vector *extras = &columns->bytes[COLUMN_EXTRAS];
    uint8_t *at = vector_reserve(extras, (count - first) * (2 + SIZE_LIMIT));
    const struct call_event *event = events + first;
    uint32_t gap = 0;
    for (; event < events + count && event->note < note_limit && gap < ONE_BYTE; event++) {
        uint32_t size, mask = -(uint32_t)(event->note != 0), kind = call_kind(event->code);
        const uint8_t *own = notes + ((event->note - sizeof(size)) & mask);
        memcpy(&size, own, sizeof(size));
        size &= mask;
        if (UNLIKELY(kind > CALL_ENTER || size > SIZE_LIMIT))
            break;
        at[0] = (uint8_t)(gap | kind);
        at[1] = (uint8_t)size;
        memcpy(at + 2, own + sizeof(size), COPY_SIZE);
        if (UNLIKELY(size > COPY_SIZE))
            memcpy(at + 2 + COPY_SIZE, own + sizeof(size) + COPY_SIZE, SIZE_LIMIT - COPY_SIZE);
        at += (2 + size) & mask;
        gap = (gap + (1 << CALL_KIND_BITS)) & ~mask;
    }
    extras->count = (size_t)(at - extras->items);
    columns->next_extra = columns->count + (size_t)(event - events) - (gap >> CALL_KIND_BITS);
    return (size_t)(event - events);
}

static void add_extras(struct columns *columns, const struct call_event *events, size_t count, const uint8_t *notes)
{
    while (!has_extra(&events[count - 1]))
        count--;
    for (size_t i = 0; i < count;) {
        while (!has_extra(&events[i]))
            i++;
        add_extra(columns, columns->count + i, &events[i], notes);
        i = add_dense_extras(columns, events, i + 1, count, notes);
    }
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
    uint32_t all_numbers = 0, all_extras = 0;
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
        all_extras |= has_extra(&event);
    }
    if (all_extras)
        add_extras(columns, events, count, notes);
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

void trace_writer_hurry(struct trace_writer *writer, bool is_hurried)
{
    writer->is_hurried = is_hurried;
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
