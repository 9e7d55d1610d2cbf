// Shared by the parts of the reader, which open a file, decode its events, and follow it as it grows.
#pragma once

#include "formats/calltrie/layout.h"
#include "model/recording.h"

struct chunk {
    uint64_t offset; // of its header
    struct chunk_header header;
};

typedef VECTOR(struct chunk) chunk_vector;

// What a thread needs to load chunks.
struct trace_loader {
    ZSTD_DCtx *unpacker;
    byte_vector payload;
};

struct trace_loader *trace_loader_create(void);
void trace_loader_destroy(struct trace_loader *loader);

struct trace_reader {
    struct reader reader;
    const char *path;
    int descriptor;
    VECTOR(chunk_vector) chunks; // of events, by task
    struct trace_loader *loader;
    uint64_t offset; // of the first chunk that is not in the index
    bool has_end;
    bool is_growing; // a source that runs out leaves its calls open, and takes its chunks out of the index
};

// Makes it the recording's reader, with nothing in its index. The descriptor stays the caller's.
MUST_CHECK struct error *trace_reader_create(struct recording *recording, int descriptor);
// Adds the whole chunks that the file has gained.
MUST_CHECK struct error *trace_reader_index(struct trace_reader *reader, struct recording *recording);

// Reads a chunk's payload into `payload`, and checks it.
MUST_CHECK struct error *trace_reader_load(const struct trace_reader *reader, const struct chunk *chunk,
                                           byte_vector *payload);
struct error *trace_reader_damage(const struct trace_reader *reader, const struct chunk *chunk, const char *fault);

struct call_source *trace_reader_events(struct trace_reader *reader, const struct recording *recording, uint32_t task);
