// Shared by the two halves of the reader: the one that opens a file, and the one that decodes its events.
#pragma once

#include "formats/calltrie/layout.h"
#include "model/recording.h"

struct chunk {
    uint64_t offset; // of its header
    struct chunk_header header;
};

typedef VECTOR(struct chunk) chunk_vector;

struct trace_reader {
    struct reader reader;
    const char *path;
    int descriptor;
    VECTOR(chunk_vector) chunks; // of events, by task
    ZSTD_DCtx *unpacker;
    byte_vector payload;
};

// Reads a chunk's payload into `payload`, and checks it.
MUST_CHECK struct error *trace_reader_load(const struct trace_reader *reader, const struct chunk *chunk,
                                           byte_vector *payload);
struct error *trace_reader_damage(const struct trace_reader *reader, const struct chunk *chunk, const char *fault);

MUST_CHECK struct error *trace_reader_open_calls(struct recording *recording, uint32_t task, struct call_source **out);
