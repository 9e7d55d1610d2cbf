// The header and records of an XRay log, whichever way it is stored.
#pragma once

#include "model/calls.h"

enum xray_type { XRAY_BASIC, XRAY_FLIGHT_RECORDER };

struct xray_header {
    uint16_t version, type;
    bool has_constant_tsc, has_nonstop_tsc;
    uint64_t frequency; // ticks a second; zero if unknown
};

// The first four are the numbers of the file formats.
enum xray_kind {
    XRAY_ENTER,
    XRAY_EXIT,
    XRAY_TAIL_EXIT,
    XRAY_ENTER_ARGUMENTS,
    XRAY_CUSTOM_EVENT,
    XRAY_TYPED_EVENT,
    XRAY_KIND_COUNT,
};

// As YAML spells them.
extern const char *const xray_kind_names[XRAY_KIND_COUNT];

static inline bool xray_is_entry(uint8_t kind)
{
    return kind == XRAY_ENTER || kind == XRAY_ENTER_ARGUMENTS;
}

static inline bool xray_is_event(uint8_t kind)
{
    return kind >= XRAY_CUSTOM_EVENT;
}

struct xray_record {
    uint64_t time;
    uint64_t place; // rises through the file: a byte offset, or in YAML the line times 2^32 plus the record's number
    int32_t function;
    uint32_t tid, pid;
    uint32_t note; // as in a call_event: NOTE_VALUES has eight bytes for each argument, NOTE_PAYLOAD an event's data
    uint16_t cpu;
    uint16_t type; // of a typed event
    uint8_t kind;  // enum xray_kind
};

// All zeroes is empty.
struct xray_batch {
    VECTOR(struct xray_record) records;
    byte_vector notes;
};

void xray_batch_fini(struct xray_batch *batch);
SCOPE_FINISHES(xray_batch)
// `notes` are those that `record` refers to.
void xray_batch_add(struct xray_batch *batch, const struct xray_record *record, const uint8_t *notes);

static inline void xray_batch_clear(struct xray_batch *batch)
{
    batch->records.count = batch->notes.count = 0;
}

static inline size_t xray_argument_count(const struct xray_record *record, const uint8_t *notes)
{
    if (LIKELY(!record->note))
        return 0;
    struct cursor values = notes_find(notes_of(notes, record->note), NOTE_VALUES);
    return cursor_left(&values) / sizeof(uint64_t);
}

// ---- The binary forms ----

struct xray_file_header {
    uint16_t version, type;
    uint32_t flags;
    uint64_t frequency;
    uint64_t free_form[2];
};

enum { XRAY_CONSTANT_TSC = 1, XRAY_NONSTOP_TSC = 2 };
enum { XRAY_BASIC_CALL, XRAY_BASIC_ARGUMENT };

struct xray_basic_record {
    uint16_t type;
    uint8_t cpu, kind;
    int32_t function;
    union {
        struct {
            uint64_t time;
            uint32_t tid, pid;
        };
        struct {
            uint32_t tid, pid;
            uint64_t value;
        } argument;
    };
    uint64_t padding;
};
