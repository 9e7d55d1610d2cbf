// Decodes one task's chunks of events.
#include "formats/calltrie/reader.h"

static const char backward_fault[] = "its times run backward";
static const char depth_limit_fault[] = "its calls nest deeper than the limit of 134,217,728";
_Static_assert(DEPTH_LIMIT == 134217728, "the message states it");

struct unpacked {
    byte_vector columns[COLUMN_COUNT];
    uint64_t base_time;
};

struct event_source {
    struct call_source source;
    struct trace_reader *reader;
    const struct catalog *catalog;
    size_t next_chunk;
    uint32_t task;
    struct trace_loader *loader; // the reader's, but a part has its own
    struct error *error;         // of a part

    struct unpacked unpacked;
    size_t done; // of the chunk's events
    struct cursor long_deltas, extras;
    uint64_t extra_index; // of the next event that has an extra
    enum call_kind extra_kind;
    uint64_t time;
    int64_t depth, least_depth; // a part counts from where its slice begins
    bool is_depth_checked;
    struct call_buffer out;
};

static uint32_t highest_number(const struct unpacked *unpacked, size_t count)
{
    const uint16_t *lows = (const uint16_t *)unpacked->columns[COLUMN_LOW].items;
    const byte_vector *high = &unpacked->columns[COLUMN_HIGH];
    uint32_t highest = 0;
    // Every processor has a vector instruction for the greater of two signed numbers.
    int16_t highest_low = INT16_MIN;
    for (size_t i = 0; i < count; i++)
        highest_low = MAX(highest_low, (int16_t)(lows[i] + INT16_MIN));
    for (size_t i = 0; i < high->count; i++)
        highest = MAX(highest, lows[i] | (uint32_t)high->items[i] << 16);
    return MAX(highest, (uint32_t)(highest_low - INT16_MIN));
}

static struct error *unpack(const struct event_source *self, const struct chunk *chunk, struct unpacked *out)
{
    byte_vector *payload = &self->loader->payload;
    TRY(trace_reader_load(self->reader, chunk, payload));
    struct cursor in = cursor_over(payload->items, payload->count);
    out->base_time = cursor_varint(&in);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        block_read(&in, self->loader->unpacker, i == COLUMN_EXTRAS ? BLOCK_SIZE_LIMIT : CHUNK_EVENT_LIMIT * 10,
                   &out->columns[i]);
    size_t count = out->columns[COLUMN_DELTAS].count, high_count = out->columns[COLUMN_HIGH].count;
    if (in.failed || !count || out->columns[COLUMN_LOW].count != count * sizeof(uint16_t) ||
        (high_count && high_count != count))
        return trace_reader_damage(self->reader, chunk, "its columns do not unpack to one length");
    if (highest_number(out, count) > self->catalog->functions.count)
        return trace_reader_damage(self->reader, chunk, "it names a function that the file does not have");
    return NULL;
}

static struct cursor column_cursor(const struct event_source *self, enum column column)
{
    return cursor_over(self->unpacked.columns[column].items, self->unpacked.columns[column].count);
}

static void find_next_extra(struct event_source *self, size_t from)
{
    bool has_more = cursor_left(&self->extras);
    uint64_t word = has_more ? cursor_varint(&self->extras) : 0;
    self->extra_index = has_more ? from + (word >> CALL_KIND_BITS) : UINT64_MAX;
    self->extra_kind = call_kind((uint32_t)word);
}

static chunk_vector *chunks_of(const struct event_source *self)
{
    return &self->reader->chunks.items[self->task];
}

static struct error *start_chunk(struct event_source *self)
{
    const struct chunk *chunk = &chunks_of(self)->items[self->next_chunk++];
    TRY(unpack(self, chunk, &self->unpacked));
    if (self->unpacked.base_time < self->time)
        return trace_reader_damage(self->reader, chunk, backward_fault);
    self->time = self->unpacked.base_time;
    self->done = 0;
    self->long_deltas = column_cursor(self, COLUMN_LONG_DELTAS);
    self->extras = column_cursor(self, COLUMN_EXTRAS);
    find_next_extra(self, 0);
    return NULL;
}

// How much it is over LONG_DELTA.
static uint64_t read_long_delta(struct event_source *self, uint64_t time)
{
    uint64_t more = cursor_varint(&self->long_deltas);
    if ((more | time) >> 63)
        cursor_fail(&self->long_deltas);
    return more;
}

// Gives the next events their codes, and the times of their short deltas. Inlined twice, since most chunks have no high
// bytes.
static inline __attribute__((always_inline)) void expand(struct event_source *self, struct call_event *events,
                                                         size_t first, size_t count, bool has_high)
{
    const uint16_t *lows = (const uint16_t *)self->unpacked.columns[COLUMN_LOW].items + first;
    const uint8_t *highs = has_high ? self->unpacked.columns[COLUMN_HIGH].items + first : NULL;
    const uint8_t *deltas = self->unpacked.columns[COLUMN_DELTAS].items + first;
    uint64_t time = self->time;
    int64_t height = self->depth - self->least_depth;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        int64_t number = lows[i] | (has_high ? (int64_t)highs[i] << 16 : 0);
        int64_t exit_mask = --number >> 63;
        uint64_t code_and_note = (uint64_t)((number * (1 << CALL_KIND_BITS) + CALL_ENTER) & ~exit_mask);
        if (UNLIKELY((height += exit_mask | 1) < 0)) {
            self->least_depth--;
            height = 0;
        }
        events[i].time = time += deltas[i];
        memcpy((char *)&events[i] + offsetof(struct call_event, code), &code_and_note, sizeof(code_and_note));
    }
    self->time = time;
    self->depth = self->least_depth + height;
}

static void expand_all(struct event_source *self, struct call_event *events, size_t count)
{
    const uint8_t *deltas = self->unpacked.columns[COLUMN_DELTAS].items + self->done;
    for (size_t done = 0, run; done < count; done += run) {
        if (deltas[done] == LONG_DELTA)
            self->time += read_long_delta(self, self->time);
        const uint8_t *next = memchr(deltas + done + 1, LONG_DELTA, count - done - 1);
        run = (next ? (size_t)(next - deltas) : count) - done;
        if (self->unpacked.columns[COLUMN_HIGH].count)
            expand(self, events + done, self->done + done, run, true);
        else
            expand(self, events + done, self->done + done, run, false);
    }
}

static void apply_extras(struct event_source *self, struct call_event *events, size_t count)
{
    while (self->extra_index < self->done + count) {
        struct call_event *event = &events[self->extra_index - self->done];
        struct cursor notes = cursor_sized(&self->extras);
        if (call_is_entry(event->code) != call_is_entry(self->extra_kind))
            cursor_fail(&self->extras);
        event->code = call_code(self->extra_kind, call_function(event->code));
        event->note = cursor_left(&notes) ? notes_copy(&self->out.notes, notes) : 0;
        find_next_extra(self, self->extra_index + 1);
    }
}

static struct error *damage(const struct event_source *self, const char *fault)
{
    return fault ? trace_reader_damage(self->reader, &chunks_of(self)->items[self->next_chunk - 1], fault) : NULL;
}

static size_t events_left(const struct event_source *self)
{
    return self->unpacked.columns[COLUMN_DELTAS].count - self->done;
}

// Appends to what is there.
static struct error *decode_events(struct event_source *self, size_t count)
{
    struct call_event *events = vector_reserve(&self->out.events, count);
    expand_all(self, events, count);
    apply_extras(self, events, count);
    self->done += count;
    self->out.events.count += count;
    return damage(self, self->long_deltas.failed ? "its times are malformed"
                        : self->extras.failed    ? "its notes are malformed"
                                                 : NULL);
}

static const char *depth_fault(int64_t least, int64_t last)
{
    return least < 0 ? "it has an exit with no entry" : last > DEPTH_LIMIT ? depth_limit_fault : NULL;
}

static int64_t count_entries(const struct unpacked *unpacked)
{
    const uint16_t *lows = (const uint16_t *)unpacked->columns[COLUMN_LOW].items;
    const byte_vector *high = &unpacked->columns[COLUMN_HIGH];
    int64_t entries = 0;
    for (size_t i = 0; i < unpacked->columns[COLUMN_DELTAS].count; i++)
        entries += lows[i] || (high->count && high->items[i]);
    return entries;
}

// A small file can nest so deep that the views would fill all memory on the way to the limit. So a task that gets
// deeper than usual programs do is looked through first. `user` lends its loader.
static struct error *check_depth(struct event_source *self, const struct event_source *user)
{
    enum { USUAL_DEPTH = 1 << 20 };
    if (LIKELY(self->depth <= USUAL_DEPTH) || self->is_depth_checked || self->reader->is_growing)
        return NULL;
    self->is_depth_checked = true;
    struct unpacked unpacked = {0};
    const struct chunk *chunk = chunks_of(self)->items, *end = chunk + chunks_of(self)->count;
    int64_t depth = 0;
    for (; chunk < end && depth <= DEPTH_LIMIT; chunk++) {
        SCOPED(error) struct error *error = unpack(user, chunk, &unpacked);
        if (error)
            break; // the reading will come to it
        depth += 2 * count_entries(&unpacked) - (int64_t)unpacked.columns[COLUMN_DELTAS].count;
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        vector_fini(&unpacked.columns[i]);
    return depth > DEPTH_LIMIT ? trace_reader_damage(self->reader, chunk - 1, depth_limit_fault) : NULL;
}

static struct error *decode_batch(struct event_source *self)
{
    TRY(decode_events(self, MIN(CALL_BATCH_SIZE, events_left(self))));
    TRY(damage(self, depth_fault(self->least_depth, self->depth)));
    return check_depth(self, self);
}

static void end_open_calls(struct event_source *self, size_t most, struct call_buffer *out)
{
    for (; self->depth && most--; self->depth--)
        vector_push(&out->events, (struct call_event){self->time, CALL_UNFINISHED, 0});
}

static void release_buffers(struct event_source *self)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        vector_fini(&self->unpacked.columns[i]);
    call_buffer_fini(&self->out);
}

// The task may have ended, and a server may have had millions like it.
static void wait_for_more(struct event_source *self)
{
    release_buffers(self);
    vector_fini(chunks_of(self));
    self->done = self->next_chunk = 0;
}

static struct error *read_events(struct call_source *source, struct call_batch *out)
{
    struct event_source *self = (struct event_source *)source;
    call_buffer_clear(&self->out);
    if (!events_left(self) && self->next_chunk < chunks_of(self)->count)
        TRY(start_chunk(self));
    if (events_left(self))
        TRY(decode_batch(self));
    else if (self->reader->is_growing)
        wait_for_more(self);
    else
        end_open_calls(self, CALL_BATCH_SIZE, &self->out);
    *out = call_buffer_batch(&self->out, self->task);
    return NULL;
}

static uint64_t tell_events(struct call_source *source)
{
    const struct event_source *self = (const struct event_source *)source;
    return (uint64_t)self->next_chunk << 32 | self->done;
}

static struct error *seek_events(struct call_source *source, uint64_t mark, uint32_t depth)
{
    struct event_source *self = (struct event_source *)source;
    size_t next_chunk = MAX(mark >> 32, 1), done = (uint32_t)mark;
    if (next_chunk != self->next_chunk || done < self->done) {
        self->next_chunk = next_chunk - 1;
        self->time = 0;
        TRY(start_chunk(self));
    }
    while (self->done < MIN(done, self->unpacked.columns[COLUMN_DELTAS].count)) {
        self->depth = CALL_BATCH_SIZE; // it is unknown here, and this is enough for any batch
        call_buffer_clear(&self->out);
        TRY(decode_batch(self));
    }
    self->depth = depth;
    return NULL;
}

static void destroy_events(struct call_source *source)
{
    release_buffers((struct event_source *)source);
    free(source);
}

// ---- In slices, each of which is a chunk ----

static void destroy_part(struct call_source *source)
{
    struct event_source *part = (struct event_source *)source;
    trace_loader_destroy(part->loader);
    error_destroy(part->error);
    destroy_events(source);
}

static struct call_source *create_part(struct call_source *source)
{
    const struct event_source *self = (const struct event_source *)source;
    struct event_source *part = NEW(struct event_source);
    *part = (struct event_source){.source.destroy = destroy_part,
                                  .reader = self->reader,
                                  .catalog = self->catalog,
                                  .loader = trace_loader_create()};
    return &part->source;
}

static bool cut(struct call_source *source, struct call_source *other)
{
    struct event_source *self = (struct event_source *)source, *part = (struct event_source *)other;
    part->task = self->task;
    part->next_chunk = self->next_chunk++;
    return self->next_chunk < chunks_of(self)->count;
}

static struct call_piece decode_slice(struct call_source *source)
{
    struct event_source *part = (struct event_source *)source;
    call_buffer_clear(&part->out);
    part->time = part->depth = part->least_depth = 0;
    if (chunks_of(part)->count && !(part->error = start_chunk(part)))
        part->error = decode_events(part, events_left(part));
    return (struct call_piece){call_buffer_batch(&part->out, part->task), (size_t)-part->least_depth,
                               (size_t)(part->depth - part->least_depth)};
}

static struct error *join(struct call_source *source, struct call_source *other, struct call_batch *batch,
                          bool *is_replaced)
{
    struct event_source *self = (struct event_source *)source, *part = (struct event_source *)other;
    if (!batch->count)
        return MOVE(part->error);
    batch->count = 0;
    TRY(MOVE(part->error));
    TRY(damage(part, part->unpacked.base_time < self->time ? backward_fault : NULL));
    TRY(damage(part, depth_fault(self->depth + part->least_depth, self->depth + part->depth)));
    self->time = part->time;
    self->depth += part->depth;
    TRY(check_depth(self, part));
    if ((*is_replaced = part->next_chunk == chunks_of(part)->count))
        end_open_calls(self, SIZE_MAX, &part->out);
    *batch = call_buffer_batch(&part->out, part->task);
    return NULL;
}

static const struct call_slicing slicing = {create_part, cut, decode_slice, join};

struct call_source *trace_reader_events(struct trace_reader *reader, const struct recording *recording, uint32_t task)
{
    struct event_source *self = NEW(struct event_source);
    *self = (struct event_source){.source = {read_events, destroy_events, tell_events, seek_events, &slicing},
                                  .reader = reader,
                                  .catalog = &recording->catalog,
                                  .task = task,
                                  .loader = reader->loader};
    return &self->source;
}
