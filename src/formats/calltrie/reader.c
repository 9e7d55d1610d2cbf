#include "formats/calltrie/reader.h"

#include "base/file.h"
#include "formats/calltrie/records.h"
#include "formats/formats.h"

#include <fcntl.h>
#include <inttypes.h>

struct trace_loader *trace_loader_create(void)
{
    struct trace_loader *loader = NEW(struct trace_loader);
    loader->unpacker = memory_require(ZSTD_createDCtx());
    return loader;
}

void trace_loader_destroy(struct trace_loader *loader)
{
    vector_fini(&loader->payload);
    ZSTD_freeDCtx(loader->unpacker);
    free(loader);
}

struct error *trace_reader_damage(const struct trace_reader *reader, const struct chunk *chunk, const char *fault)
{
    return error_new("%s: the chunk at byte %" PRIu64 " is damaged: %s", reader->path, chunk->offset, fault);
}

struct error *trace_reader_load(const struct trace_reader *reader, const struct chunk *chunk, byte_vector *payload)
{
    size_t size = chunk->header.size;
    payload->count = 0;
    TRY(file_read_at(reader->descriptor, reader->path, chunk->offset + sizeof(chunk->header),
                     vector_reserve(payload, size), size));
    payload->count = size;
    if (chunk_checksum(payload->items, size) != chunk->header.checksum)
        return trace_reader_damage(reader, chunk, "its checksum is wrong");
    return NULL;
}

static struct error *read_records(struct trace_reader *reader, const struct chunk *chunk, struct recording *recording)
{
    struct trace_loader *loader = reader->loader;
    TRY(trace_reader_load(reader, chunk, &loader->payload));
    struct cursor in = cursor_over(loader->payload.items, loader->payload.count);
    SCOPED(vector) byte_vector records = {0};
    block_read(&in, loader->unpacker, BLOCK_SIZE_LIMIT, &records);
    const char *fault =
        in.failed ? "its records do not unpack" : records_read(cursor_over(records.items, records.count), recording);
    vector_extend(&reader->chunks, recording->tasks.count);
    return fault ? trace_reader_damage(reader, chunk, fault) : NULL;
}

static struct error *add_chunk(struct trace_reader *reader, const struct chunk *chunk, struct recording *recording)
{
    if (chunk->header.type == CHUNK_RECORDS)
        return read_records(reader, chunk, recording);
    if (chunk->header.type != CHUNK_EVENTS)
        return NULL;
    if (chunk->header.task >= reader->chunks.count)
        return trace_reader_damage(reader, chunk, "its task is unknown");
    vector_push(&reader->chunks.items[chunk->header.task], *chunk);
    recording->tasks.items[chunk->header.task].data_size += sizeof(chunk->header) + chunk->header.size;
    return NULL;
}

struct error *trace_reader_index(struct trace_reader *reader, struct recording *recording)
{
    static const struct chunk_header unwritten; // as a crash of the machine leaves it
    struct stat status;
    if (fstat(reader->descriptor, &status) != 0)
        return error_system("%s", reader->path);
    uint64_t file_size = (uint64_t)status.st_size;
    while (!reader->has_end && reader->offset + sizeof(unwritten) <= file_size) {
        struct chunk chunk = {.offset = reader->offset};
        TRY(file_read_at(reader->descriptor, reader->path, chunk.offset, &chunk.header, sizeof(chunk.header)));
        if (memcmp(&chunk.header, &unwritten, sizeof(unwritten)) == 0)
            break;
        if (chunk_header_checksum(&chunk.header) != chunk.header.header_checksum)
            return trace_reader_damage(reader, &chunk, "the checksum of its header is wrong");
        reader->has_end = chunk.header.type == CHUNK_END;
        if (chunk.header.size > file_size - chunk.offset - sizeof(chunk.header))
            break;
        TRY(add_chunk(reader, &chunk, recording));
        reader->offset += sizeof(chunk.header) + chunk.header.size;
    }
    return NULL;
}

static struct error *open_calls(struct recording *recording, uint32_t task, struct call_source **out)
{
    *out = trace_reader_events((struct trace_reader *)recording->reader, recording, task);
    return NULL;
}

static void destroy(struct reader *base)
{
    struct trace_reader *reader = (struct trace_reader *)base;
    vector_each (chunks, &reader->chunks)
        vector_fini(chunks);
    vector_fini(&reader->chunks);
    trace_loader_destroy(reader->loader);
    descriptor_leave_scope(&reader->descriptor);
    free(reader);
}

struct error *trace_reader_create(struct recording *recording, int descriptor)
{
    struct trace_reader *reader = NEW(struct trace_reader);
    *reader = (struct trace_reader){.reader = {open_calls, destroy},
                                    .path = recording->path,
                                    .loader = trace_loader_create(),
                                    .descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
                                    .offset = sizeof(struct file_header)};
    recording->reader = &reader->reader;
    return reader->descriptor < 0 ? error_system("%s", recording->path) : NULL;
}

static bool recognises(const struct input *input)
{
    size_t size = MIN(cursor_left(&input->head), sizeof(TRACE_MAGIC) - 1);
    return size && memcmp(input->head.at, TRACE_MAGIC, size) == 0;
}

static struct error *open_trace(const struct input *input, struct recording *recording)
{
    struct cursor head = input->head;
    struct file_header header;
    if (!cursor_read(&head, &header, sizeof(header)))
        return error_new("%s: cut off within its header, after byte %zu", input->path, cursor_left(&input->head));
    if (header.version != TRACE_VERSION)
        return error_new("%s: format %u is not one that this calltrie reads; upgrade calltrie", input->path,
                         header.version);
    TRY(trace_reader_create(recording, input->descriptor));
    struct trace_reader *reader = (struct trace_reader *)recording->reader;
    // Ask first: a writer that is done by now has written its end.
    bool is_in_progress = file_is_in_progress(input->descriptor);
    TRY(trace_reader_index(reader, recording));
    if (!reader->has_end && is_in_progress)
        recording_warn(recording, STILL_BEING_WRITTEN);
    else if (!reader->has_end)
        recording_warn(recording, "the recording is cut off after byte %" PRIu64 "; this is all that it holds",
                       reader->offset);
    for (size_t task = 0; task < reader->chunks.count; task++)
        vector_each (chunk, &reader->chunks.items[task])
            recording->tasks.items[task].end = MAX(recording->tasks.items[task].end, chunk->header.last_time);
    return NULL;
}

const struct format calltrie_format = {.name = "calltrie", .recognises = recognises, .open = open_trace};
