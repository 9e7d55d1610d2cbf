#include "pgo/probes.h"

enum {
    TYPE_MASK = 0x0f,
    IS_SENTINEL = 0x20,
    HAS_DISCRIMINATOR = 0x40,
    IS_DELTA = 0x80,
    NESTING_LIMIT = 1024,
};

struct description {
    uint64_t checksum;
    struct cursor name;
};

struct reader {
    struct probes *probes;
    const struct image *image;
    struct interner *names;
    struct cursor in;
    VECTOR(struct description) descriptions;
    struct map description_ids, symbol_addresses; // by GUID
    uint64_t address;                             // of the probe before
    bool has_absolute_addresses;                  // as clang wrote them before version 16
};

bool probes_are_in(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".pseudo_probe", &header) && elf_file_section(file, ".pseudo_probe_desc", &header);
}

static bool read_descriptions(struct reader *reader)
{
    struct cursor in = elf_file_section_bytes(reader->image->file, ".pseudo_probe_desc");
    while (cursor_left(&in)) {
        uint64_t *id = map_put(&reader->description_ids, cursor_u64(&in));
        struct description description = {.checksum = cursor_u64(&in)};
        description.name = cursor_sized(&in);
        if (!*id) {
            vector_push(&reader->descriptions, description);
            *id = reader->descriptions.count;
        }
    }
    return !in.failed;
}

static uint32_t add_copy(struct reader *reader, uint64_t guid, uint32_t inliner, uint32_t site)
{
    uint64_t id = map_get(&reader->description_ids, guid);
    if (!id)
        return 0;
    const struct description *description = &reader->descriptions.items[id - 1];
    SCOPED(memory)
    char *name = memory_require(strndup((const char *)description->name.at, cursor_left(&description->name)));
    vector_push(&reader->probes->copies, (struct probe_copy){.inliner = inliner,
                                                             .site = site,
                                                             .name = interner_add(reader->names, name),
                                                             .first_probe = (uint32_t)reader->probes->list.count,
                                                             .checksum = description->checksum});
    return (uint32_t)reader->probes->copies.count - 1;
}

static void read_probe(struct reader *reader, uint32_t copy)
{
    struct cursor *in = &reader->in;
    struct probe probe = {.index = (uint32_t)cursor_varint(in), .copy = copy & INT32_MAX};
    uint8_t flags = cursor_u8(in);
    if (flags & IS_DELTA) {
        reader->address += (uint64_t)cursor_signed_varint(in);
    } else if (flags & IS_SENTINEL) {
        reader->address = map_get(&reader->symbol_addresses, cursor_u64(in));
    } else {
        reader->address = cursor_u64(in);
        reader->has_absolute_addresses = true;
    }
    probe.discriminator = flags & HAS_DISCRIMINATOR ? (uint32_t)cursor_varint(in) : 0;
    if (!copy || (flags & IS_SENTINEL))
        return;
    probe.is_call = (flags & TYPE_MASK) != 0;
    probe.at = image_clamp(reader->image, reader->address);
    vector_push(&reader->probes->list, probe);
    reader->probes->copies.items[copy].probe_count++;
}

// Reads what follows the GUID. With no `copy`, only steps over it.
static void read_record(struct reader *reader, uint32_t copy, unsigned depth)
{
    struct cursor *in = &reader->in;
    uint64_t probe_count = cursor_varint(in), inlinee_count = cursor_varint(in);
    if (depth > NESTING_LIMIT)
        cursor_fail(in);
    for (; probe_count && !in->failed; probe_count--)
        read_probe(reader, copy);
    for (; inlinee_count && !in->failed; inlinee_count--) {
        uint32_t site = (uint32_t)cursor_varint(in);
        uint64_t guid = cursor_u64(in);
        read_record(reader, copy ? add_copy(reader, guid, copy, site) : 0, depth + 1);
    }
}

static void read_records(struct reader *reader, const struct map *wanted)
{
    while (cursor_left(&reader->in)) {
        uint64_t guid = cursor_u64(&reader->in);
        uint64_t start = reader->has_absolute_addresses ? 0 : map_get(&reader->symbol_addresses, guid);
        reader->address = start ? start : reader->address;
        read_record(reader, map_get(wanted, guid) ? add_copy(reader, guid, 0, 0) : 0, 0);
    }
}

static void reader_fini(struct reader *reader)
{
    vector_fini(&reader->descriptions);
    map_fini(&reader->description_ids);
    map_fini(&reader->symbol_addresses);
}
SCOPE_FINISHES(reader)

struct error *probes_read(struct probes *probes, const struct image *image, const struct map *wanted,
                          struct interner *names)
{
    SCOPED(reader)
    struct reader reader = {probes, image, names, elf_file_section_bytes(image->file, ".pseudo_probe")};
    if (!read_descriptions(&reader))
        return error_new("%s: the section .pseudo_probe_desc is damaged", image->file->path);
    vector_each (stretch, &image->stretches)
        *map_put(&reader.symbol_addresses, name_guid(stretch->name)) = image_address(image, stretch->start);
    vector_push(&probes->list, (struct probe){0});
    vector_push(&probes->copies, (struct probe_copy){0});
    read_records(&reader, wanted);
    if (reader.in.failed)
        return error_new("%s: the section .pseudo_probe is damaged", image->file->path);
    for (size_t id = probes->list.count - 1; id; id--) {
        uint64_t *first = map_put(&probes->first_at, probes->list.items[id].at);
        probes->list.items[id].next_here = (uint32_t)*first;
        *first = id;
    }
    return NULL;
}

void probes_fini(struct probes *probes)
{
    vector_fini(&probes->list);
    vector_fini(&probes->copies);
    map_fini(&probes->first_at);
}

const struct probe *probes_call_at(const struct probes *probes, spot at)
{
    probes_each (probe, probes, at)
        if (probe->is_call)
            return probe;
    return NULL;
}
