#include "formats/profile/gcc.h"

#include "base/bytes.h"
#include "base/text.h"
#include "formats/profile/order.h"
#include "model/profile_summary.h"

static const uint32_t magic = 0x67636461, no_file = UINT32_MAX;
static const uint32_t tag_summary = 0xa8000000, tag_names = 0xaa000000, tag_functions = 0xac000000,
                      tag_modules = 0xae000000;

enum { KIND_CALL_TARGET = 7 };

struct writer {
    struct profile_order order;
    struct name_table table;
    byte_vector bytes;
    uint32_t version;
};

// gcc calls itself "GNU", a language and its release.
static uint32_t version_for(const char *compiler)
{
    const char *release = text_starts_with(compiler, "GNU ") ? strchr(compiler + strlen("GNU "), ' ') : NULL;
    return release && strtoul(release, NULL, 10) >= 16 ? 3 : 2;
}

static void put_place(byte_vector *out, profile_place place)
{
    bytes_put_u32(out, place_offset(place) << 16 | (place_discriminator(place) & UINT16_MAX));
}

// gcc 12 ignores discriminators and keeps the last count that it reads for a line, so that must be the largest.
static int compare_counts(const void *left, const void *right)
{
    const struct profile_count *first = left, *second = right;
    bool is_by_count = place_offset(first->place) == place_offset(second->place) && first->count != second->count;
    return is_by_count ? COMPARE(first->count, second->count) : COMPARE(first->place, second->place);
}

static void put_counts(struct writer *writer, const struct profile_body *body)
{
    byte_vector *out = &writer->bytes;
    SCOPED(vector) VECTOR(struct profile_count) counts = {0};
    SCOPED(vector) link_vector targets = {0};
    vector_append(&counts, body->counts.items, body->counts.count);
    vector_sort(&counts, compare_counts);
    profile_order_targets(&writer->order, body, &targets);
    vector_each (place, &counts) {
        size_t end = vector_count_up_to(&targets, place, place->place), first = end;
        while (first && targets.items[first - 1].place == place->place)
            first--;
        put_place(out, place->place);
        bytes_put_u32(out, (uint32_t)(end - first));
        bytes_put_u64(out, place->count);
        for (; first < end; first++) {
            bytes_put_u32(out, KIND_CALL_TARGET);
            bytes_put_u64(out, writer->table.indexes[targets.items[first].name]);
            bytes_put_u64(out, targets.items[first].count);
        }
    }
}

static void put_function(struct writer *writer, const struct profile_node *node)
{
    SCOPED(vector) link_vector inlined = {0};
    profile_order_inlined(&writer->order, node, &inlined);
    bytes_put_u32(&writer->bytes, writer->table.indexes[node->name]);
    bytes_put_u32(&writer->bytes, (uint32_t)node->body.counts.count);
    bytes_put_u32(&writer->bytes, (uint32_t)inlined.count);
    put_counts(writer, &node->body);
    vector_each (link, &inlined) {
        put_place(&writer->bytes, link->place);
        put_function(writer, link->node);
    }
}

// Writes `bytes` as a section of `count` items.
static void write_section(struct writer *writer, uint32_t tag, size_t count, struct output *out)
{
    const uint32_t header[] = {tag, (uint32_t)(sizeof(uint32_t) + writer->bytes.count), (uint32_t)count};
    output_bytes(out, header, sizeof(header));
    if (writer->bytes.count)
        output_bytes(out, writer->bytes.items, writer->bytes.count);
    writer->bytes.count = 0;
}

// Unlike the other sections, it has neither a length nor a count.
static void write_summary(const struct profile *profile, struct output *out)
{
    struct profile_summary summary = profile_summarize(profile);
    const uint64_t totals[] = {summary.total,        summary.largest,         summary.largest_head,
                               summary.count_number, summary.function_number, SUMMARY_CUTOFF_COUNT};
    output_bytes(out, &tag_summary, sizeof(tag_summary));
    output_bytes(out, totals, sizeof(totals));
    for (const struct summary_entry *entry = summary.entries; entry < summary.entries + SUMMARY_CUTOFF_COUNT; entry++) {
        output_bytes(out, &(uint32_t){(uint32_t)entry->cutoff}, sizeof(uint32_t));
        output_bytes(out, (uint64_t[]){entry->least, entry->number}, 2 * sizeof(uint64_t));
    }
}

static void put_name(struct writer *writer, const char *name)
{
    bytes_put_u32(&writer->bytes, (uint32_t)strlen(name) + 1);
    bytes_put_string(&writer->bytes, name);
    if (writer->version >= 3)
        bytes_put_u32(&writer->bytes, no_file);
}

static void write_names(struct writer *writer, struct output *out)
{
    // Version 3 starts with a list of source files, which stays empty: functions of one name count as one.
    size_t count = writer->table.names.count + 1;
    if (writer->version >= 3)
        bytes_put_u32(&writer->bytes, (uint32_t)count);
    // gcc takes index zero for "no such name" in places, so no function may have it.
    put_name(writer, "");
    vector_each (name, &writer->table.names) {
        put_name(writer, profile_name(writer->order.profile, *name));
        writer->table.indexes[*name]++;
    }
    write_section(writer, tag_names, writer->version >= 3 ? 0 : count, out);
}

void profile_write_gcc(const struct profile *profile, const char *compiler, struct output *out)
{
    struct writer writer = {.version = version_for(compiler)};
    profile_order_init(&writer.order, profile);
    writer.table = profile_order_names(&writer.order);
    const uint32_t header[] = {magic, writer.version, 0};
    output_bytes(out, header, sizeof(header));
    if (writer.version >= 3)
        write_summary(profile, out);
    write_names(&writer, out);
    vector_each (node, &writer.order.largest) {
        bytes_put_u64(&writer.bytes, (*node)->body.head);
        if (writer.version >= 3)
            bytes_put_u64(&writer.bytes, 0); // when it first ran, which is unknown
        put_function(&writer, *node);
    }
    write_section(&writer, tag_functions, writer.order.largest.count, out);
    write_section(&writer, tag_modules, 0, out);

    profile_order_fini(&writer.order);
    name_table_fini(&writer.table);
    vector_fini(&writer.bytes);
}
