#include "trace/store.h"

#include "base/file.h"

#include <stdio.h>

enum { RING_PIECES = 8, SNAPSHOT_LIMIT = 100 };

// A task's open calls.
struct position {
    VECTOR(struct call_event) entries;
    uint64_t time;
    uint32_t task;
};

typedef VECTOR(struct position) position_vector;

struct piece {
    position_vector start; // of the tasks that have open calls
    byte_vector chunks;
};

struct store {
    struct store_options options;
    struct recording *recording;
    int descriptor, part_descriptor;
    struct trace_writer *writer;
    position_vector positions;   // by task, unless there is just one file
    VECTOR(struct piece) pieces; // of the ring; the writer has the last one's chunks
    uint64_t part_start;         // the size that the part had without any calls of its own
    unsigned snapshots;
    bool is_full;
    struct error *failure;
};

struct store *store_create(const struct store_options *options, struct recording *recording, int descriptor)
{
    struct store *store = NEW(struct store);
    *store = (struct store){*options, recording, descriptor, -1,
                            trace_writer_create(options->ring_size ? -1 : descriptor, recording)};
    vector_push(&store->pieces, (struct piece){0});
    return store;
}

static void positions_fini(position_vector *positions)
{
    vector_each (position, positions)
        vector_fini(&position->entries);
    vector_fini(positions);
}

static void piece_fini(struct piece *piece)
{
    positions_fini(&piece->start);
    vector_fini(&piece->chunks);
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    vector_each (piece, &store->pieces)
        piece_fini(piece);
    vector_fini(&store->pieces);
    positions_fini(&store->positions);
    trace_writer_destroy(store->writer);
    descriptor_leave_scope(&store->part_descriptor);
    error_destroy(store->failure);
    free(store);
}

// Goes backward, where only the few entries that stay open need storing.
static void advance(struct position *position, struct call_batch batch)
{
    struct call_event *end = vector_reserve(&position->entries, batch.count) + batch.count, *first = end;
    ptrdiff_t exits = 0;
    for (const struct call_event *event = batch.events + batch.count; event-- > batch.events;) {
        exits += 1 - 2 * (ptrdiff_t)(event->code & 1);
        if (UNLIKELY(exits < 0)) {
            *--first = *event;
            exits = 0;
        }
    }
    position->entries.count -= (size_t)exits;
    memmove(position->entries.items + position->entries.count, first, (size_t)(end - first) * sizeof(*first));
    position->entries.count += (size_t)(end - first);
    position->time = batch.events[batch.count - 1].time;
    position->task = batch.task;
}

// `kind` is CALL_INHERITED to begin the open calls anew, or CALL_CUT to end them.
static void write_positions(struct trace_writer *writer, const position_vector *positions, enum call_kind kind)
{
    SCOPED(call_buffer) struct call_buffer calls = {0};
    vector_each (position, positions) {
        call_buffer_clear(&calls);
        vector_each (entry, &position->entries) {
            struct call_event *event = vector_push(&calls.events, (struct call_event){position->time, kind});
            if (kind == CALL_CUT)
                continue;
            event->code = call_code(kind, call_function(entry->code));
            event->note =
                notes_add(&calls.notes, 0, NOTE_EARLIER, &(uint64_t){position->time - entry->time}, sizeof(uint64_t));
        }
        trace_writer_add_calls(writer, call_buffer_batch(&calls, position->task));
    }
}

// ---- The ring ----

static void begin_piece(struct store *store)
{
    vector_last(&store->pieces)->chunks = trace_writer_take_chunks(store->writer);
    size_t kept = 0;
    for (uint64_t size = 0; kept < store->pieces.count &&
                            (!kept || size < store->options.ring_size - store->options.ring_size / RING_PIECES);)
        size += store->pieces.items[store->pieces.count - ++kept].chunks.count;
    size_t dropped = store->pieces.count - kept;
    for (size_t i = 0; i < dropped; i++)
        piece_fini(&store->pieces.items[i]);
    memmove(store->pieces.items, store->pieces.items + dropped, kept * sizeof(struct piece));
    store->pieces.count = kept;

    struct piece *piece = vector_push(&store->pieces, (struct piece){0});
    vector_each (position, &store->positions)
        if (position->entries.count) {
            struct position *copy =
                vector_push(&piece->start, (struct position){.time = position->time, .task = position->task});
            vector_append(&copy->entries, position->entries.items, position->entries.count);
        }
}

static struct error *write_ring(struct store *store, int descriptor)
{
    begin_piece(store);
    SCOPED(trace_writer) struct trace_writer *writer = trace_writer_create(descriptor, store->recording);
    write_positions(writer, &store->pieces.items->start, CALL_INHERITED);
    vector_each (piece, &store->pieces)
        trace_writer_add_chunks(writer, &piece->chunks);
    return trace_writer_finish(writer);
}

void store_snapshot(struct store *store, const struct notices *notices)
{
    if (!store->options.ring_size || ++store->snapshots > SNAPSHOT_LIMIT)
        return;
    SCOPED(memory) char *path = memory_format("%s.%u", store->recording->path, store->snapshots);
    SCOPED(descriptor) int descriptor = -1;
    SCOPED(error) struct error *error = file_create_recording(path, &descriptor);
    if (!error)
        error = write_ring(store, descriptor);
    if (error)
        notices->say(error_text(error));
    else
        notices_say(notices, "wrote the snapshot %s%s", path,
                    store->snapshots == SNAPSHOT_LIMIT ? "; there will be no more until the end" : "");
}

// ---- Parts ----

static struct error *begin_part(struct store *store)
{
    const char *path = store->recording->path;
    write_positions(store->writer, &store->positions, CALL_CUT);
    TRY(trace_writer_finish(store->writer));
    for (uint64_t number = store->options.parts; number; number--) {
        SCOPED(memory) char *from = number > 1 ? memory_format("%s.%lu", path, number - 1) : memory_format("%s", path);
        SCOPED(memory) char *to = memory_format("%s.%lu", path, number);
        if (rename(from, to) != 0 && errno != ENOENT)
            return error_system("cannot keep %s as %s", from, to);
    }
    descriptor_leave_scope(&store->part_descriptor);
    store->part_descriptor = -1;
    TRY(file_create_recording(path, &store->part_descriptor));
    trace_writer_destroy(store->writer);
    store->writer = trace_writer_create(store->part_descriptor, store->recording);
    write_positions(store->writer, &store->positions, CALL_INHERITED);
    trace_writer_flush(store->writer);
    store->part_start = trace_writer_size(store->writer);
    return NULL;
}

// The names alone may be larger than the limit.
static bool part_is_full(const struct store *store)
{
    uint64_t size = trace_writer_size(store->writer), limit = store->options.max_size;
    return limit && size >= limit && size - store->part_start >= limit / 2;
}

void store_add_calls(struct store *store, struct call_batch batch)
{
    const struct store_options *options = &store->options;
    if (!batch.count || store_is_closed(store))
        return;
    trace_writer_add_calls(store->writer, batch);
    if (options->ring_size || options->parts) {
        vector_extend(&store->positions, batch.task + 1UL);
        advance(&store->positions.items[batch.task], batch);
    }
    if (options->ring_size && trace_writer_size(store->writer) >= options->ring_size / RING_PIECES)
        begin_piece(store);
    if (!part_is_full(store))
        return;
    trace_writer_flush(store->writer); // the size was a guess
    if (part_is_full(store) && options->parts)
        store->failure = begin_part(store);
    else if ((store->is_full = part_is_full(store)))
        recording_warn(store->recording, "the recording stopped at --max-size; the program ran on");
}

void store_hurry(struct store *store, bool is_behind)
{
    trace_writer_hurry(store->writer, is_behind && !store->options.ring_size && !store->options.max_size);
}

void store_update_task(struct store *store, uint32_t task)
{
    trace_writer_update_task(store->writer, task);
}

void store_flush(struct store *store)
{
    if (!store->failure)
        trace_writer_flush(store->writer);
}

bool store_is_closed(const struct store *store)
{
    return store->is_full || store->failure || trace_writer_has_failed(store->writer);
}

struct error *store_finish(struct store *store)
{
    if (store->failure)
        return MOVE(store->failure);
    return store->options.ring_size ? write_ring(store, store->descriptor) : trace_writer_finish(store->writer);
}
