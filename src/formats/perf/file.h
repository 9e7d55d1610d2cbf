// A perf.data file from perf, simpleperf or calltrie, open to read: its events, its features and its records.
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "formats/perf/records.h"

enum perf_feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_PROCESSOR_COUNTS = 7,
    FEATURE_PROCESSOR = 8,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_FOLDER = 24,
    FEATURE_COMPRESSION = 27,
    FEATURE_SYMBOLS = 128, // these three are simpleperf's
    FEATURE_META = 129,
    FEATURE_SYMBOLS_PROTOBUF = 132,
    FEATURE_LIMIT = 256,
};

struct perf_section {
    uint64_t offset, size;
};

// In pipe mode, it ends after `size`.
struct perf_header {
    char magic[8];
    uint64_t size, attr_stride;
    struct perf_section attrs, data, event_types;
    uint8_t features[FEATURE_LIMIT / 8];
};

#define PERF_MAGIC "PERFILE2"

struct perf_file {
    char *path;
    struct perf_events events;             // a pipe's may grow while its records are read
    struct cursor features[FEATURE_LIMIT]; // `at` is NULL for one that is absent
    bool is_in_progress;                   // it was still being written when it was opened
    bool is_cut;                           // it ends early; known for certain once its records have been read
    bool has_processor_trace;              // which is skipped
    // The rest is for the reader of records.
    struct file_map map;
    struct cursor data;
    const uint8_t *described_until; // the records before this have had their say on events and features
    bool is_pipe;
};

// Given a file's first bytes.
bool perf_file_recognises(struct cursor head);
// The descriptor is a regular file's, and stays the caller's. `path` is for messages.
MUST_CHECK struct error *perf_file_open(const char *path, int descriptor, struct perf_file **out);
void perf_file_destroy(struct perf_file *file);
SCOPE_DESTROYS(perf_file)

// A feature that is one string; empty if it is absent.
const char *perf_file_text(const struct perf_file *file, enum perf_feature feature);
// The words joined by blanks, or NULL. The caller frees it.
char *perf_file_command_line(const struct perf_file *file);
// A value of FEATURE_META; empty if it is absent.
const char *perf_file_meta(const struct perf_file *file, const char *key);
bool perf_file_is_simpleperf(const struct perf_file *file);
// Takes the next entry from a copy of FEATURE_BUILD_IDS: see perf_build_id_parse().
bool perf_file_next_build_id(struct cursor *entries, struct perf_mapping *out);

// About how many bytes its events take.
size_t perf_file_table_size(const struct perf_file *file);

// For the reader: takes in what a record says of events and features. `stays` tells that it lies in the file's map.
void perf_file_describe(struct perf_file *file, const struct perf_record *record, bool stays);
// Takes a record, and the bytes that follow some outside their size. False if it does not fit.
static inline bool perf_file_take_record(const struct perf_file *file, struct cursor *in, struct perf_record *out)
{
    if (UNLIKELY(cursor_left(in) < RECORD_HEADER_SIZE))
        return false;
    *out = perf_record_at(in->at);
    if (UNLIKELY(out->size < RECORD_HEADER_SIZE || out->size > cursor_left(in)))
        return false;
    uint64_t extra = 0;
    if (UNLIKELY(out->type == RECORD_AUXTRACE || (out->type == RECORD_TRACING_DATA && file->is_pipe))) {
        struct cursor body = perf_record_body(out);
        extra = out->type == RECORD_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body);
        if (extra > cursor_left(in) - out->size)
            return false;
    }
    in->at += out->size + extra;
    return true;
}
