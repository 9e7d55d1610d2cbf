#include "formats/profile/binary.h"

struct reader {
    struct profile *profile;
    struct cursor in;
    VECTOR(name_id) names;
    profile_node_vector contexts;
};

static void reader_fini(struct reader *reader)
{
    vector_fini(&reader->names);
    vector_fini(&reader->contexts);
}
SCOPE_FINISHES(reader)

bool profile_is_binary(struct cursor start)
{
    return (cursor_varint(&start) & ~(uint64_t)UINT8_MAX) == profile_magic;
}

// Counts down a number of items, and stops at the first that is damaged.
#define each_item(left, reader) for (uint64_t left = cursor_varint(&(reader)->in); left && !(reader)->in.failed; left--)

static profile_place read_place(struct cursor *in)
{
    uint32_t offset = (uint32_t)cursor_varint(in);
    return place_at(offset, (uint32_t)cursor_varint(in));
}

static name_id read_name(struct reader *reader)
{
    uint64_t index = cursor_varint(&reader->in);
    if (index < reader->names.count)
        return reader->names.items[index];
    cursor_fail(&reader->in);
    return 0;
}

// The summary is made anew.
static void skip_summary(struct reader *reader)
{
    enum { TOTAL_COUNT = 5, ENTRY_SIZE = 3 };
    for (int i = 0; i < TOTAL_COUNT; i++)
        cursor_varint(&reader->in);
    each_item (left, reader)
        for (int i = 0; i < ENTRY_SIZE; i++)
            cursor_varint(&reader->in);
}

static void read_names(struct reader *reader)
{
    each_item (left, reader)
        vector_push(&reader->names, interner_add(&reader->profile->names, cursor_string(&reader->in)));
}

static void read_contexts(struct reader *reader)
{
    each_item (left, reader) {
        struct profile_node *node = reader->profile->root;
        uint64_t depth = cursor_varint(&reader->in);
        if (!depth || depth > PROFILE_DEPTH_LIMIT)
            cursor_fail(&reader->in);
        for (profile_place site = 0; depth && !reader->in.failed; depth--) {
            node = profile_child(reader->profile, node, site, read_name(reader));
            site = read_place(&reader->in);
        }
        vector_push(&reader->contexts, node);
    }
}

// NULL if the id is damaged.
static struct profile_node *read_id(struct reader *reader, struct profile_node *parent, profile_place site,
                                    size_t depth)
{
    if (!reader->profile->has_contexts && depth <= PROFILE_DEPTH_LIMIT)
        return profile_child(reader->profile, parent, site, read_name(reader));
    uint64_t index = cursor_varint(&reader->in);
    if (depth == 1 && index < reader->contexts.count)
        return reader->contexts.items[index];
    cursor_fail(&reader->in);
    return NULL;
}

static void read_body(struct reader *reader, struct profile_node *parent, profile_place site, uint64_t head,
                      size_t depth)
{
    struct cursor *in = &reader->in;
    struct profile_node *node = read_id(reader, parent, site, depth);
    if (!node)
        return;
    node->body.exists = true;
    count_add(&node->body.head, head);
    count_add(&node->body.total, cursor_varint(in));
    each_item (left, reader) {
        profile_place place = read_place(in);
        count_add(body_count(&node->body, place), cursor_varint(in));
        each_item (targets_left, reader) {
            uint64_t *count = body_target(&node->body, place, read_name(reader));
            count_add(count, cursor_varint(in));
        }
    }
    each_item (left, reader)
        read_body(reader, node, read_place(in), 0, depth + 1);
}

static void read_profiles(struct reader *reader)
{
    while (cursor_left(&reader->in))
        read_body(reader, reader->profile->root, 0, cursor_varint(&reader->in), 1);
}

static void read_metadata(struct reader *reader, struct profile_node *parent, profile_place site, uint32_t flags,
                          size_t depth)
{
    struct profile_node *node = read_id(reader, parent, site, depth);
    if (!node)
        return;
    if (flags & METADATA_HAS_CHECKSUMS)
        node->body.checksum = cursor_varint(&reader->in);
    if (flags & METADATA_HAS_ATTRIBUTES)
        node->body.attributes |= (uint32_t)cursor_varint(&reader->in);
    if (!reader->profile->has_contexts)
        each_item (left, reader)
            read_metadata(reader, node, read_place(&reader->in), flags, depth + 1);
}

// Returns what cannot be read, or NULL.
static const char *read_section(struct reader *reader, uint64_t type, uint32_t flags)
{
    struct profile *profile = reader->profile;
    if (type == SECTION_SUMMARY) {
        bool has_contexts = flags & SUMMARY_HAS_CONTEXTS;
        if (profile->root->children.count && profile->has_contexts != has_contexts)
            return "profiles with and without contexts cannot be mixed";
        profile->has_contexts = has_contexts;
        profile->is_flow_sensitive |= (flags & SUMMARY_IS_FLOW_SENSITIVE) != 0;
        profile->is_preinlined |= (flags & SUMMARY_IS_PREINLINED) != 0;
    } else if (type == SECTION_NAMES) {
        if (flags & NAMES_ARE_HASHED)
            return "its names are hashed; make the profile without --use-md5";
        read_names(reader);
    } else if (type == SECTION_CONTEXTS) {
        read_contexts(reader);
    } else if (type == SECTION_PROFILES) {
        read_profiles(reader);
    } else if (type == SECTION_METADATA) {
        profile->has_probes |= (flags & METADATA_HAS_CHECKSUMS) != 0;
        while (cursor_left(&reader->in))
            read_metadata(reader, profile->root, 0, flags, 1);
    }
    return NULL;
}

static struct error *read_sections(struct reader *reader, const char *path, struct cursor file)
{
    struct cursor table = reader->in;
    size_t total = 0; // sections that overlap would be read many times
    for (uint64_t left = cursor_u64(&table); left; left--) {
        uint64_t type = cursor_u64(&table), flags = cursor_u64(&table), offset = cursor_u64(&table);
        struct cursor rest = file;
        cursor_take(&rest, offset);
        reader->in = cursor_take(&rest, cursor_u64(&table));
        total += cursor_left(&reader->in);
        if (table.failed || rest.failed || total > cursor_left(&file))
            return error_new("%s: is cut off, or its table of sections is damaged", path);
        const char *refusal = (uint32_t)flags ? "it is compressed; 'llvm-profdata merge --sample --text' unpacks it"
                                              : read_section(reader, type, (uint32_t)(flags >> 32));
        if (refusal)
            return error_new("%s: %s", path, refusal);
        if (reader->in.failed)
            return error_new("%s: the section at byte %zu is damaged", path, (size_t)offset);
    }
    return table.failed ? error_new("%s: is cut off in its header", path) : NULL;
}

struct error *profile_read_binary(const char *path, struct cursor file, struct profile *profile)
{
    SCOPED(reader) struct reader reader = {profile, file};
    uint8_t form = (uint8_t)cursor_varint(&reader.in);
    if (cursor_varint(&reader.in) != PROFILE_VERSION || (form != FORM_EXTENSIBLE && form != FORM_PLAIN))
        return error_new("%s: a kind or version of sample profile that calltrie does not read", path);
    if (form == FORM_EXTENSIBLE)
        return read_sections(&reader, path, file);
    if (profile->has_contexts)
        return error_new("%s: profiles with and without contexts cannot be mixed", path);
    skip_summary(&reader);
    read_names(&reader);
    read_profiles(&reader);
    return reader.in.failed ? error_new("%s: is cut off or damaged", path) : NULL;
}
