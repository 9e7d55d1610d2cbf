// Perfetto's track events. Each task is a sequence of packets, with a track, names and a clock of its own. The clock is
// incremental, so a packet's timestamp is the time since the one before.
#include "base/protobuf.h"
#include "views/export/timeline.h"
#include "views/words.h"

// The numbers of fields and of enums, from perfetto_trace.proto.
enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
};
enum { DEFAULTS_TRACK_EVENT = 11, DEFAULTS_CLOCK = 58, EVENT_DEFAULTS_TRACK = 11 };
enum { SNAPSHOT_CLOCK = 1, CLOCK_FIELD_ID = 1, CLOCK_FIELD_TIME = 2, CLOCK_FIELD_INCREMENTAL = 3 };
enum { TRACK_UUID = 1, TRACK_PROCESS = 3, TRACK_THREAD = 4 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6, THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_ID = 10, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_EVENT_NAME = 2, NAME_ID = 1, NAME_TEXT = 2 };
enum { SLICE_BEGIN = 1, SLICE_END = 2, STATE_CLEARED = 1, NEEDS_STATE = 2, BOOT_CLOCK = 6, FIRST_SEQUENCE_CLOCK = 64 };

// Perfetto keeps sequence 1 for its own service.
enum { FIRST_SEQUENCE = 2, PLAIN_PACKET_ROOM = 32 };

struct sequence {
    uint64_t time;
    uint32_t name_count;
    bool has_begun;
};

struct perfetto {
    const struct export_job *job;
    uint64_t origin;
    struct sequence *sequences;
    struct last_name {
        uint32_t sequence, id;
    } *last_names;    // by function
    struct map names; // ids, by sequence and function
    struct map leaders, processes;
    byte_vector packets, values;
};

// All that follow a sequence's defaults must say that they need them.
static size_t begin_packet(byte_vector *out, uint32_t task, uint32_t flags)
{
    size_t packet = protobuf_begin(out, TRACE_PACKET);
    protobuf_put_number(out, PACKET_SEQUENCE, FIRST_SEQUENCE + task);
    protobuf_put_number(out, PACKET_SEQUENCE_FLAGS, flags);
    return packet;
}

static void put_clock(byte_vector *out, uint32_t id)
{
    size_t clock = protobuf_begin(out, SNAPSHOT_CLOCK);
    protobuf_put_number(out, CLOCK_FIELD_ID, id);
    protobuf_put_number(out, CLOCK_FIELD_TIME, 0);
    if (id == FIRST_SEQUENCE_CLOCK)
        protobuf_put_number(out, CLOCK_FIELD_INCREMENTAL, true);
    protobuf_end(out, clock);
}

static uint64_t thread_track(uint32_t task)
{
    return 2 * (uint64_t)task + 1;
}

static void put_defaults(byte_vector *out, uint32_t task)
{
    size_t packet = begin_packet(out, task, STATE_CLEARED);
    size_t defaults = protobuf_begin(out, PACKET_DEFAULTS);
    protobuf_put_number(out, DEFAULTS_CLOCK, FIRST_SEQUENCE_CLOCK);
    size_t of_events = protobuf_begin(out, DEFAULTS_TRACK_EVENT);
    protobuf_put_number(out, EVENT_DEFAULTS_TRACK, thread_track(task));
    protobuf_end(out, of_events);
    protobuf_end(out, defaults);
    size_t snapshot = protobuf_begin(out, PACKET_CLOCK_SNAPSHOT);
    put_clock(out, BOOT_CLOCK);
    put_clock(out, FIRST_SEQUENCE_CLOCK);
    protobuf_end(out, snapshot);
    protobuf_end(out, packet);
}

static void put_track(struct perfetto *self, uint32_t index, bool is_process)
{
    struct recording *recording = self->job->query->recording;
    const struct task *task = &recording->tasks.items[index];
    byte_vector *out = &self->packets;
    size_t packet = begin_packet(out, index, NEEDS_STATE), track = protobuf_begin(out, PACKET_TRACK);
    protobuf_put_number(out, TRACK_UUID, thread_track(index) + is_process);
    size_t owner = protobuf_begin(out, is_process ? TRACK_PROCESS : TRACK_THREAD);
    if (is_process) {
        protobuf_put_number(out, PROCESS_PID, timeline_pid(task));
        protobuf_put_text(out, PROCESS_NAME, task_name(recording, timeline_leader(recording, &self->leaders, task)));
    } else {
        protobuf_put_number(out, THREAD_PID, timeline_pid(task));
        protobuf_put_number(out, THREAD_TID, (uint64_t)task->tid);
        protobuf_put_text(out, THREAD_NAME, task_name(recording, task));
    }
    protobuf_end(out, owner);
    protobuf_end(out, track);
    protobuf_end(out, packet);
}

static void flush_packets(struct perfetto *self)
{
    output_bytes(self->job->out, self->packets.items, self->packets.count);
    self->packets.count = 0;
}

static void begin_sequence(struct perfetto *self, uint32_t task)
{
    self->sequences[task] = (struct sequence){.time = self->origin, .has_begun = true};
    put_defaults(&self->packets, task);
    if (!(*map_put(&self->processes, timeline_pid(&self->job->query->recording->tasks.items[task])))++)
        put_track(self, task, true);
    put_track(self, task, false);
    flush_packets(self);
}

// Adds the name to the packet that is being written, if its sequence does not know it yet.
static uint32_t intern_name(struct perfetto *self, uint32_t task, function_id function)
{
    uint64_t *id = map_put(&self->names, (uint64_t)task << 32 | function);
    if (!*id) {
        byte_vector *out = &self->packets;
        *id = ++self->sequences[task].name_count;
        size_t interned = protobuf_begin(out, PACKET_INTERNED), name = protobuf_begin(out, INTERNED_EVENT_NAME);
        protobuf_put_number(out, NAME_ID, *id);
        protobuf_put_text(out, NAME_TEXT, catalog_name(&self->job->query->recording->catalog, function));
        protobuf_end(out, name);
        protobuf_end(out, interned);
    }
    self->last_names[function] = (struct last_name){FIRST_SEQUENCE + task, (uint32_t)*id};
    return (uint32_t)*id;
}

static void write_slowly(struct perfetto *self, struct call_batch batch, const struct call_event *event,
                         function_id function, uint64_t delta)
{
    byte_vector *out = &self->packets;
    bool is_entry = call_is_entry(event->code);
    size_t packet = begin_packet(out, batch.task, NEEDS_STATE);
    protobuf_put_number(out, PACKET_TIMESTAMP, delta);
    uint32_t name = intern_name(self, batch.task, function);
    size_t track_event = protobuf_begin(out, PACKET_TRACK_EVENT);
    protobuf_put_number(out, EVENT_TYPE, is_entry ? SLICE_BEGIN : SLICE_END);
    if (is_entry)
        protobuf_put_number(out, EVENT_NAME_ID, name);
    const char *values = timeline_values(self->job->query, event, batch.notes, function, &self->values);
    if (values) {
        size_t annotation = protobuf_begin(out, EVENT_ANNOTATION);
        protobuf_put_text(out, ANNOTATION_NAME, is_entry ? "arguments" : "retval");
        protobuf_put_text(out, ANNOTATION_TEXT, values);
        protobuf_end(out, annotation);
    }
    protobuf_end(out, track_event);
    protobuf_end(out, packet);
    flush_packets(self);
}

// What write_slowly() makes of an event with a known name and no values. Each length fits one byte.
static inline uint8_t *put_plain_packet(uint8_t *packet, uint32_t sequence, uint64_t delta, bool is_entry,
                                        uint32_t name)
{
    packet[0] = PROTOBUF_TAG(TRACE_PACKET, WIRE_SIZED);
    packet[2] = PROTOBUF_TAG(PACKET_SEQUENCE, WIRE_VARINT);
    uint8_t *at = put_varint(packet + 3, sequence);
    at[0] = PROTOBUF_TAG(PACKET_SEQUENCE_FLAGS, WIRE_VARINT);
    at[1] = NEEDS_STATE;
    at[2] = PROTOBUF_TAG(PACKET_TIMESTAMP, WIRE_VARINT);
    uint8_t *event = put_varint(at + 3, delta);
    event[0] = PROTOBUF_TAG(PACKET_TRACK_EVENT, WIRE_SIZED);
    event[2] = PROTOBUF_TAG(EVENT_TYPE, WIRE_VARINT);
    event[3] = is_entry ? SLICE_BEGIN : SLICE_END;
    event[4] = PROTOBUF_TAG(EVENT_NAME_ID, WIRE_VARINT);
    uint8_t *end = is_entry ? put_varint(event + 5, name) : event + 4;
    event[1] = (uint8_t)(end - event - 2);
    packet[1] = (uint8_t)(end - packet - 2);
    return end;
}

static void write_events(void *context, struct call_batch batch, const function_id *functions)
{
    struct perfetto *self = context;
    struct output *out = self->job->out;
    struct sequence *sequence = &self->sequences[batch.task];
    if (!sequence->has_begun)
        begin_sequence(self, batch.task);
    for (size_t i = 0; i < batch.count; i++) {
        const struct call_event *event = &batch.events[i];
        struct last_name name = self->last_names[functions[i]];
        uint64_t delta = event->time - sequence->time;
        sequence->time = event->time;
        if (UNLIKELY(event->note || name.sequence != FIRST_SEQUENCE + batch.task))
            write_slowly(self, batch, event, functions[i], delta);
        else
            output_commit(out, (char *)put_plain_packet((uint8_t *)output_reserve(out, PLAIN_PACKET_ROOM),
                                                        name.sequence, delta, call_is_entry(event->code), name.id));
    }
}

struct error *export_perfetto(const struct export_job *job)
{
    // A browser gives the viewer about 2 GB.
    static const struct timeline_format format = {"Perfetto in a browser", 10000000, "", .write = write_events};
    const struct recording *recording = job->query->recording;
    TRY(timeline_check(job->query));
    SCOPED(memory) struct sequence *sequences = NEW_ARRAY(struct sequence, recording->tasks.count);
    SCOPED(memory) struct last_name *last_names = NEW_ARRAY(struct last_name, recording->catalog.functions.count);
    struct perfetto self = {job, timeline_origin(job->query, &format), sequences, last_names};
    struct error *error = timeline_write(job, &format, &self);
    map_fini(&self.names);
    map_fini(&self.leaders);
    map_fini(&self.processes);
    vector_fini(&self.packets);
    vector_fini(&self.values);
    return error;
}
