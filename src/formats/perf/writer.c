#include "formats/perf/writer.h"

#include "base/bytes.h"
#include "base/output.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <zstd.h>

enum {
    PACK_STEP = 60000, // so that the result fits a record even if nothing is gained
    PACK_LEVEL = 1,
    PACK_ZSTD = 1,
    UNPACK_ROOM = 1 << 20, // what perf sets aside for the contents of one packed record
};

struct perf_writer {
    const char *path;
    int descriptor;
    const struct perf_events *events;
    struct perf_header header;
    uint64_t size; // so far
    ZSTD_CCtx *encoder;
    byte_vector records, packed;
    byte_vector features[FEATURE_LIMIT];
    bool has_feature[FEATURE_LIMIT];
};

static struct error *write_bytes(struct perf_writer *writer, const void *bytes, size_t size)
{
    writer->size += size;
    return write_whole(writer->descriptor, bytes, size) ? NULL : error_system("%s: cannot write", writer->path);
}

static void put_section(byte_vector *out, uint64_t offset, uint64_t size)
{
    bytes_put_u64(out, offset);
    bytes_put_u64(out, size);
}

static void put_attr(byte_vector *out, const struct perf_event *event)
{
    // Later fields are not used, and perf refuses a size that it does not know.
    struct perf_event_attr attr = event->attr;
    attr.size = PERF_ATTR_SIZE_VER5;
    vector_append(out, &attr, PERF_ATTR_SIZE_VER5);
}

static struct error *write_head(struct perf_writer *writer)
{
    struct perf_header *header = &writer->header;
    *header =
        (struct perf_header){.size = sizeof(*header), .attr_stride = PERF_ATTR_SIZE_VER5 + sizeof(struct perf_section)};
    memcpy(header->magic, PERF_MAGIC, sizeof(header->magic));
    header->attrs = (struct perf_section){sizeof(*header), header->attr_stride * writer->events->list.count};
    header->data.offset = header->attrs.offset + header->attrs.size;
    SCOPED(vector) byte_vector bytes = {0};
    vector_each (event, &writer->events->list) {
        put_attr(&bytes, event);
        put_section(&bytes, header->data.offset, event->ids.count * sizeof(uint64_t));
        header->data.offset += event->ids.count * sizeof(uint64_t);
    }
    vector_each (event, &writer->events->list)
        vector_append(&bytes, event->ids.items, event->ids.count * sizeof(uint64_t));
    TRY(write_bytes(writer, header, sizeof(*header)));
    return write_bytes(writer, bytes.items, bytes.count);
}

struct error *perf_writer_create(const char *path, int descriptor, const struct perf_events *events, bool compresses,
                                 struct perf_writer **out)
{
    SCOPED(perf_writer) struct perf_writer *writer = NEW(struct perf_writer);
    writer->path = path;
    writer->descriptor = descriptor;
    writer->events = events;
    if (lseek(descriptor, 0, SEEK_CUR) < 0)
        return error_system("%s: a recording of samples needs a file that can seek", path);
    if (compresses) {
        writer->encoder = memory_require(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(writer->encoder, ZSTD_c_compressionLevel, PACK_LEVEL);
    }
    TRY(write_head(writer));
    *out = MOVE(writer);
    return NULL;
}

void perf_writer_destroy(struct perf_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->encoder);
    vector_fini(&writer->records);
    vector_fini(&writer->packed);
    for (size_t i = 0; i < FEATURE_LIMIT; i++)
        vector_fini(&writer->features[i]);
    free(writer);
}

byte_vector *perf_writer_records(struct perf_writer *writer)
{
    return &writer->records;
}

static struct error *pack(struct perf_writer *writer)
{
    writer->packed.count = 0;
    for (size_t done = 0; done < writer->records.count; done += PACK_STEP) {
        ZSTD_inBuffer in = {writer->records.items + done, MIN(PACK_STEP, writer->records.count - done), 0};
        ZSTD_outBuffer out = {vector_reserve(&writer->packed, RECORD_SIZE_LIMIT), RECORD_SIZE_LIMIT,
                              RECORD_HEADER_SIZE};
        size_t result = ZSTD_compressStream2(writer->encoder, &out, &in, ZSTD_e_flush);
        if (result)
            return error_new("%s: cannot compress: %s", writer->path, ZSTD_getErrorName(result));
        struct perf_event_header header = {.type = RECORD_COMPRESSED, .size = (uint16_t)out.pos};
        memcpy(out.dst, &header, sizeof(header));
        writer->packed.count += out.pos;
    }
    return NULL;
}

struct error *perf_writer_flush(struct perf_writer *writer)
{
    if (!writer->records.count)
        return NULL;
    if (writer->encoder)
        TRY(pack(writer));
    byte_vector *bytes = writer->encoder ? &writer->packed : &writer->records;
    struct perf_event_header round = {.type = RECORD_ROUND, .size = RECORD_HEADER_SIZE};
    vector_append(bytes, &round, sizeof(round));
    TRY(write_bytes(writer, bytes->items, bytes->count));
    writer->records.count = 0;
    return NULL;
}

byte_vector *perf_writer_feature(struct perf_writer *writer, enum perf_feature feature)
{
    writer->has_feature[feature] = true;
    return &writer->features[feature];
}

static void put_text(byte_vector *out, const char *text)
{
    size_t length = strlen(text), padding = 8 - length % 8;
    bytes_put_u32(out, (uint32_t)(length + padding));
    vector_append(out, text, length);
    vector_extend(out, out->count + padding);
}

static void describe_command(struct perf_writer *writer)
{
    byte_vector *out = perf_writer_feature(writer, FEATURE_COMMAND_LINE);
    FILE *words = fopen("/proc/self/cmdline", "re");
    SCOPED(memory) char *word = NULL;
    uint32_t count = 0;
    bytes_put_u32(out, count);
    for (size_t room = 0; words && getdelim(&word, &room, '\0', words) > 0; count++)
        put_text(out, word);
    memcpy(out->items, &count, sizeof(count));
    if (words)
        fclose(words);
}

static void describe_machine(struct perf_writer *writer)
{
    struct utsname system = {0};
    uname(&system);
    put_text(perf_writer_feature(writer, FEATURE_HOST), system.nodename);
    put_text(perf_writer_feature(writer, FEATURE_RELEASE), system.release);
    put_text(perf_writer_feature(writer, FEATURE_ARCHITECTURE), system.machine);
    put_text(perf_writer_feature(writer, FEATURE_VERSION), "calltrie " CALLTRIE_VERSION);
    byte_vector *counts = perf_writer_feature(writer, FEATURE_PROCESSOR_COUNTS);
    bytes_put_u32(counts, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
    bytes_put_u32(counts, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
}

static void describe_events(struct perf_writer *writer)
{
    byte_vector *out = perf_writer_feature(writer, FEATURE_EVENT_NAMES);
    bytes_put_u32(out, (uint32_t)writer->events->list.count);
    bytes_put_u32(out, PERF_ATTR_SIZE_VER5);
    vector_each (event, &writer->events->list) {
        put_attr(out, event);
        bytes_put_u32(out, (uint32_t)event->ids.count);
        put_text(out, event->name ? event->name : "");
        vector_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
        if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            perf_writer_feature(writer, FEATURE_BRANCH_STACK);
    }
    const uint32_t compression[] = {0, PACK_ZSTD, PACK_LEVEL, 1, UNPACK_ROOM};
    if (writer->encoder)
        vector_append(perf_writer_feature(writer, FEATURE_COMPRESSION), compression, sizeof(compression));
}

static struct error *write_features(struct perf_writer *writer)
{
    uint64_t offset = writer->size;
    for (size_t i = 0; i < FEATURE_LIMIT; i++)
        offset += writer->has_feature[i] ? sizeof(struct perf_section) : 0;
    SCOPED(vector) byte_vector bytes = {0};
    for (size_t i = 0; i < FEATURE_LIMIT; i++) {
        if (!writer->has_feature[i])
            continue;
        writer->header.features[i / 8] |= (uint8_t)(1U << i % 8);
        put_section(&bytes, offset, writer->features[i].count);
        offset += writer->features[i].count;
    }
    for (size_t i = 0; i < FEATURE_LIMIT; i++)
        vector_append(&bytes, writer->features[i].items, writer->features[i].count);
    return write_bytes(writer, bytes.items, bytes.count);
}

struct error *perf_writer_finish(struct perf_writer *writer, uint64_t *size)
{
    TRY(perf_writer_flush(writer));
    writer->header.data.size = writer->size - writer->header.data.offset;
    describe_command(writer);
    describe_machine(writer);
    describe_events(writer);
    TRY(write_features(writer));
    if (pwrite(writer->descriptor, &writer->header, sizeof(writer->header), 0) != sizeof(writer->header))
        return error_system("%s: cannot write", writer->path);
    if (size)
        *size = writer->size;
    return NULL;
}
