// What the reader and the writer of calltrie's own format share. docs/format.md specifies it.
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#include <zstd.h>

#define TRACE_MAGIC \
    "\x89"          \
    "CALLTRIE\r\n\x1a"

enum { TRACE_VERSION = 1 };

struct file_header {
    char magic[12];
    uint32_t version;
};

enum chunk_type { CHUNK_RECORDS = 1, CHUNK_EVENTS = 2, CHUNK_END = 3 };

struct chunk_header {
    uint32_t type, task;
    uint64_t last_time;
    uint64_t checksum; // of the payload
    uint32_t size;     // of the payload
    uint32_t header_checksum;
};

enum record_tag {
    TAG_FACT = 1,
    TAG_MODULE = 2,
    TAG_FUNCTION = 3,
    TAG_TASK = 4,
    TAG_WARNING = 5,
    TAG_UNIT = 6,
    TAG_SUMMARY = 7
};
enum { MODULE_IS_EXECUTABLE = 1, MODULE_HAS_SOURCES = 2 };
enum { FUNCTION_IS_LIBRARY_CALL = 1, FUNCTION_HAS_RESULT = 2, FUNCTION_OFF_CPU_SHIFT = 2, FUNCTION_OFF_CPU_MASK = 3 };

// The blocks of an events chunk, in their order.
enum column { COLUMN_LOW, COLUMN_HIGH, COLUMN_DELTAS, COLUMN_LONG_DELTAS, COLUMN_EXTRAS, COLUMN_COUNT };

enum { CHUNK_EVENT_LIMIT = 1 << 18, BLOCK_SIZE_LIMIT = 1 << 28, LONG_DELTA = 255, DEPTH_LIMIT = 1 << 27 };

uint64_t chunk_checksum(const void *payload, size_t size);
uint32_t chunk_header_checksum(const struct chunk_header *header);

// With no packer, the bytes stay as they are.
void block_write(byte_vector *out, ZSTD_CCtx *packer, const void *bytes, size_t size);
// Fails the cursor if the block is damaged or longer than `limit`.
void block_read(struct cursor *in, ZSTD_DCtx *unpacker, size_t limit, byte_vector *out);
