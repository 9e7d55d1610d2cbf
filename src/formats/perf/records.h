// The records of perf.data, which are also those of the kernel's rings: see perf_event_open(2). Nothing is aligned.
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"

#include <linux/perf_event.h>

// What recorders add to the kernel's PERF_RECORD_ types. These have no time and belong to no event.
enum {
    RECORD_ATTRIBUTES = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_SIZED = 83,
    RECORD_SIMPLEPERF = 32768, // from here on, `misc` is the upper half of the size
    RECORD_KERNEL_SYMBOLS = 32769,
    RECORD_SPLIT = 32772,
    RECORD_SPLIT_END = 32773,
    RECORD_EVENT_IDS = 32774,
};

enum { RECORD_HEADER_SIZE = 8, RECORD_SIZE_LIMIT = 65528, BUILD_ID_SIZE = 20 };

struct perf_record {
    const uint8_t *bytes; // from its header on
    uint32_t size, type;
    uint32_t event; // its place in the list of events
    uint16_t misc;
    uint64_t time; // zero if it has none
};

struct perf_event {
    struct perf_event_attr attr;
    char *name; // NULL if unknown; freed with the list
    VECTOR(uint64_t) ids;
    uint8_t time_at, time_from_end; // in a sample, and in any other record; zero if there is none
};

// All zeroes is empty.
struct perf_events {
    VECTOR(struct perf_event) list;
    struct map by_id; // to a place in the list, plus one
    size_t id_count;
    uint8_t id_at, id_from_end; // like an event's `time_at`; all events share them
};

// `name` is copied, and may be NULL. Returns the event's place.
uint32_t perf_events_add(struct perf_events *events, const struct perf_event_attr *attr, const char *name);
void perf_events_add_id(struct perf_events *events, uint32_t event, uint64_t id);
void perf_events_fini(struct perf_events *events);
SCOPE_FINISHES(perf_events)

static inline uint64_t perf_word(const uint8_t *words, size_t index)
{
    uint64_t word = 0;
    memcpy(&word, words + index * sizeof(word), sizeof(word));
    return word;
}

// Reads the header at `bytes`. Check the size before going on to perf_record_identify().
static inline struct perf_record perf_record_at(const uint8_t *bytes)
{
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof(header));
    uint32_t size = header.type >= RECORD_SIMPLEPERF ? (uint32_t)header.misc << 16 | header.size : header.size;
    return (struct perf_record){.bytes = bytes, .size = size, .type = header.type, .misc = header.misc};
}

static inline uint64_t perf_record_field(const struct perf_record *record, unsigned at, unsigned from_end)
{
    if (LIKELY(record->type == PERF_RECORD_SAMPLE))
        return at && at + sizeof(uint64_t) <= record->size ? perf_word(record->bytes + at, 0) : 0;
    return from_end && from_end < record->size ? perf_word(record->bytes + record->size - from_end, 0) : 0;
}

// Finds the record's event and time. An unknown id stands for the first event.
static inline __attribute__((always_inline)) void perf_record_identify(struct perf_record *record,
                                                                       const struct perf_events *events)
{
    if (UNLIKELY(record->type >= RECORD_ATTRIBUTES || !events->list.count))
        return;
    if (events->list.count > 1) {
        uint64_t found = map_get(&events->by_id, perf_record_field(record, events->id_at, events->id_from_end));
        record->event = found ? (uint32_t)found - 1 : 0;
    }
    const struct perf_event *event = &events->list.items[record->event];
    record->time = perf_record_field(record, event->time_at, event->time_from_end);
}

static inline struct cursor perf_record_body(const struct perf_record *record)
{
    return (struct cursor){.at = record->bytes + RECORD_HEADER_SIZE, .end = record->bytes + record->size};
}

// How many samples the record says were lost; zero for most types.
static inline uint64_t perf_record_losses(const struct perf_record *record)
{
    struct cursor body = perf_record_body(record);
    cursor_take(&body, record->type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0);
    return record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES ? cursor_u64(&body) : 0;
}

// ---- Samples ----

struct perf_branch {
    uint64_t from, to, flags;
};

// The arrays point into the record. What the event does not record is zero, except as noted.
struct perf_sample {
    uint64_t ip, time, id;
    uint64_t period;  // the event's own if the sample has none
    int32_t pid, tid; // -1 if not recorded
    uint32_t cpu;
    uint32_t mode; // PERF_RECORD_MISC_KERNEL, _USER and so on
    uint32_t chain_count, branch_count, stack_size, register_abi;
    const uint8_t *chain;     // words, innermost first, with PERF_CONTEXT_ marks among them
    const uint8_t *branches;  // newest first: see perf_sample_branch()
    const uint8_t *registers; // a word for each bit of sample_regs_user; NULL if there are none
    const uint8_t *stack;     // from the stack pointer up
    struct cursor counters;   // in the event's read_format
};

// False if the fields do not fit the record.
bool perf_sample_parse(const struct perf_event *event, const struct perf_record *record, struct perf_sample *out);
// Appends a whole record with the event's fields, of: identifier, ip, tid, time, id, cpu, period, call chain and
// branches. A chain too long for a record loses its outer end.
void perf_sample_encode(const struct perf_event *event, const struct perf_sample *sample, byte_vector *out);

static inline struct perf_branch perf_sample_branch(const struct perf_sample *sample, size_t index)
{
    struct perf_branch branch;
    memcpy(&branch, sample->branches + index * sizeof(branch), sizeof(branch));
    return branch;
}

// ---- What says where code is, and whose it is ----

// In hexadecimal; empty if there is none.
struct perf_build_id {
    char text[2 * BUILD_ID_SIZE + 1];
};

struct perf_mapping {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t protection; // PROT_EXEC or not is all that an old record tells
    bool is_kernel;
    const char *path; // in the record
    struct perf_build_id build_id;
};

// A PERF_RECORD_COMM, _FORK or _EXIT.
struct perf_task {
    int32_t pid, tid, parent_pid, parent_tid;
    const char *name; // of a COMM; in the record
    bool is_exec;     // of a FORK: the process is announced late, and has no share in its parent's maps
};

// These are false if the fields do not fit the record. A mapping is a PERF_RECORD_MMAP or _MMAP2.
bool perf_mapping_parse(const struct perf_record *record, struct perf_mapping *out);
bool perf_task_parse(const struct perf_record *record, struct perf_task *out);
// A RECORD_BUILD_ID, or an entry of that feature: sets the path, the id and `is_kernel`.
bool perf_build_id_parse(const struct perf_record *record, struct perf_mapping *out);

// These append a whole record. One with a time of zero takes effect where it stands.
void perf_mapping_encode(const struct perf_event *event, const struct perf_mapping *mapping, uint64_t time,
                         byte_vector *out);
void perf_task_encode(const struct perf_event *event, uint32_t type, const struct perf_task *task, uint64_t time,
                      byte_vector *out);
void perf_build_id_encode(const struct perf_mapping *mapping, byte_vector *out);
