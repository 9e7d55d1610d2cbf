#include "base/bytes.h"
#include "formats/profile/binary.h"
#include "formats/profile/order.h"
#include "model/profile_summary.h"

struct writer {
    struct profile *profile;
    struct profile_order order;
    struct name_table table;
    struct map context_ids; // by node, plus one
    struct map offsets;     // likewise, within the section of profiles
};

static void writer_init(struct writer *writer, struct profile *profile)
{
    *writer = (struct writer){profile};
    profile_order_init(&writer->order, profile);
    writer->table = profile_order_names(&writer->order);
}

static void writer_fini(struct writer *writer)
{
    profile_order_fini(&writer->order);
    name_table_fini(&writer->table);
    map_fini(&writer->context_ids);
    map_fini(&writer->offsets);
}
SCOPE_FINISHES(writer)

static void put_place(byte_vector *out, profile_place place)
{
    bytes_put_varint(out, place_offset(place));
    bytes_put_varint(out, place_discriminator(place));
}

static void put_id(const struct writer *writer, const struct profile_node *node, byte_vector *out)
{
    bytes_put_varint(out, writer->profile->has_contexts ? map_get(&writer->context_ids, (uintptr_t)node) - 1
                                                        : writer->table.indexes[node->name]);
}

static void put_summary(const struct profile *profile, byte_vector *out)
{
    struct profile_summary summary = profile_summarize(profile);
    const uint64_t totals[] = {summary.total,        summary.largest,         summary.largest_head,
                               summary.count_number, summary.function_number, SUMMARY_CUTOFF_COUNT};
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        bytes_put_varint(out, totals[i]);
    for (size_t i = 0; i < SUMMARY_CUTOFF_COUNT; i++) {
        bytes_put_varint(out, summary.entries[i].cutoff);
        bytes_put_varint(out, summary.entries[i].least);
        bytes_put_varint(out, summary.entries[i].number);
    }
}

// Returns the section's flags.
static uint32_t put_names(const struct writer *writer, bool hashes, byte_vector *out)
{
    uint32_t flags = hashes ? NAMES_ARE_HASHED | NAMES_HAVE_FIXED_SIZE : 0;
    bytes_put_varint(out, writer->table.names.count);
    vector_each (name, &writer->table.names) {
        const char *text = profile_name(writer->profile, *name);
        flags |= strstr(text, ".__uniq.") ? NAMES_HAVE_UNIQUE_SUFFIX : 0;
        if (hashes)
            bytes_put_u64(out, profile_guid(writer->profile, *name));
        else
            bytes_put_string(out, text);
    }
    return flags;
}

static void put_frames(const struct writer *writer, const struct profile_node *node, profile_place place, size_t depth,
                       byte_vector *out)
{
    if (node->parent == writer->profile->root)
        bytes_put_varint(out, depth);
    else
        put_frames(writer, node->parent, node->site, depth + 1, out);
    bytes_put_varint(out, writer->table.indexes[node->name]);
    put_place(out, place);
}

static void put_contexts(struct writer *writer, byte_vector *out)
{
    size_t count = writer->profile->has_contexts ? writer->order.by_context.count : 0;
    bytes_put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        *map_put(&writer->context_ids, (uintptr_t)writer->order.by_context.items[i]) = i + 1;
        put_frames(writer, writer->order.by_context.items[i], 0, 1, out);
    }
}

static void put_body(const struct writer *writer, const struct profile_node *node, byte_vector *out)
{
    SCOPED(vector) link_vector links = {0};
    profile_order_targets(&writer->order, &node->body, &links);
    put_id(writer, node, out);
    bytes_put_varint(out, node->body.total);
    bytes_put_varint(out, node->body.counts.count);
    size_t next = 0;
    vector_each (place, &node->body.counts) {
        size_t end = vector_count_up_to(&links, place, place->place);
        put_place(out, place->place);
        bytes_put_varint(out, place->count);
        bytes_put_varint(out, end - next);
        for (; next < end; next++) {
            bytes_put_varint(out, writer->table.indexes[links.items[next].name]);
            bytes_put_varint(out, links.items[next].count);
        }
    }
    links.count = 0;
    profile_order_inlined(&writer->order, node, &links);
    bytes_put_varint(out, links.count);
    vector_each (link, &links) {
        put_place(out, link->place);
        put_body(writer, link->node, out);
    }
}

static void put_profiles(struct writer *writer, byte_vector *out)
{
    vector_each (node, &writer->order.largest) {
        *map_put(&writer->offsets, (uintptr_t)*node) = out->count + 1;
        bytes_put_varint(out, (*node)->body.head);
        put_body(writer, *node, out);
    }
}

static void put_offsets(const struct writer *writer, byte_vector *out)
{
    const profile_node_vector *nodes =
        writer->profile->has_contexts ? &writer->order.by_context : &writer->order.largest;
    bytes_put_varint(out, nodes->count);
    vector_each (node, nodes) {
        put_id(writer, *node, out);
        bytes_put_varint(out, map_get(&writer->offsets, (uintptr_t)*node) - 1);
    }
}

static void put_metadata(const struct writer *writer, const struct profile_node *node, uint32_t flags, byte_vector *out)
{
    put_id(writer, node, out);
    if (flags & METADATA_HAS_CHECKSUMS)
        bytes_put_varint(out, node->body.checksum);
    if (flags & METADATA_HAS_ATTRIBUTES)
        bytes_put_varint(out, node->body.attributes);
    if (writer->profile->has_contexts)
        return;
    SCOPED(vector) link_vector links = {0};
    profile_order_inlined(&writer->order, node, &links);
    bytes_put_varint(out, links.count);
    vector_each (link, &links) {
        put_place(out, link->place);
        put_metadata(writer, link->node, flags, out);
    }
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void put_symbols(const string_vector *symbols, byte_vector *out)
{
    SCOPED(vector) string_vector sorted = {0};
    vector_append(&sorted, symbols->items, symbols->count);
    vector_sort(&sorted, compare_texts);
    vector_each (name, &sorted)
        if (name == sorted.items || strcmp(name[-1], *name) != 0)
            bytes_put_string(out, *name);
}

static void put_magic(uint8_t form, byte_vector *out)
{
    bytes_put_varint(out, profile_magic | form);
    bytes_put_varint(out, PROFILE_VERSION);
}

struct section {
    enum section_type type;
    uint32_t flags;
    byte_vector bytes;
};

// In the order of the table. A reader takes the offsets before the profiles, though they come later in the file.
enum { SUMMARY, NAMES, CONTEXTS, OFFSETS, PROFILES, SYMBOLS, METADATA, SECTION_COUNT };

static void write_sections(struct section *sections, struct output *out)
{
    static const int file_order[SECTION_COUNT] = {SUMMARY, NAMES, CONTEXTS, PROFILES, SYMBOLS, OFFSETS, METADATA};
    SCOPED(vector) byte_vector header = {0};
    put_magic(FORM_EXTENSIBLE, &header);
    bytes_put_u64(&header, SECTION_COUNT);
    uint64_t offsets[SECTION_COUNT], next = header.count + sizeof(uint64_t[SECTION_COUNT][4]);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        offsets[file_order[i]] = next;
        next += sections[file_order[i]].bytes.count;
    }
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        const uint64_t row[] = {sections[i].type, (uint64_t)sections[i].flags << 32, offsets[i],
                                sections[i].bytes.count};
        vector_append(&header, row, sizeof(row));
    }
    output_bytes(out, header.items, header.count);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        byte_vector *bytes = &sections[file_order[i]].bytes;
        if (bytes->count)
            output_bytes(out, bytes->items, bytes->count);
        vector_fini(bytes);
    }
}

void profile_write_extensible(struct profile *profile, const struct extensible_options *options, struct output *out)
{
    SCOPED(writer) struct writer writer;
    writer_init(&writer, profile);
    uint32_t kind = (profile->has_contexts ? SUMMARY_HAS_CONTEXTS : 0) |
                    (profile->is_flow_sensitive ? SUMMARY_IS_FLOW_SENSITIVE : 0) |
                    (profile->is_preinlined ? SUMMARY_IS_PREINLINED : 0);
    uint32_t metadata = (profile->has_probes ? METADATA_HAS_CHECKSUMS : 0) |
                        (profile->has_contexts || profile->is_preinlined ? METADATA_HAS_ATTRIBUTES : 0);
    struct section sections[SECTION_COUNT] = {
        {SECTION_SUMMARY, kind},      {SECTION_NAMES},
        {SECTION_CONTEXTS},           {SECTION_OFFSETS, profile->has_contexts ? OFFSETS_ARE_SORTED : 0},
        {SECTION_PROFILES},           {SECTION_SYMBOLS},
        {SECTION_METADATA, metadata},
    };
    put_summary(profile, &sections[SUMMARY].bytes);
    sections[NAMES].flags = put_names(&writer, options->hashes_names, &sections[NAMES].bytes);
    put_contexts(&writer, &sections[CONTEXTS].bytes);
    put_profiles(&writer, &sections[PROFILES].bytes);
    put_offsets(&writer, &sections[OFFSETS].bytes);
    put_symbols(&options->symbols, &sections[SYMBOLS].bytes);
    if (metadata)
        vector_each (node, &writer.order.largest)
            put_metadata(&writer, *node, metadata, &sections[METADATA].bytes);
    write_sections(sections, out);
}

void profile_write_binary(struct profile *profile, struct output *out)
{
    SCOPED(writer) struct writer writer;
    writer_init(&writer, profile);
    SCOPED(vector) byte_vector bytes = {0};
    put_magic(FORM_PLAIN, &bytes);
    put_summary(profile, &bytes);
    put_names(&writer, false, &bytes);
    put_profiles(&writer, &bytes);
    output_bytes(out, bytes.items, bytes.count);
}
