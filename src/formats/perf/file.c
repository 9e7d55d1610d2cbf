#include "formats/perf/file.h"

#include <inttypes.h>
#include <stddef.h>

enum { PIPE_HEADER_SIZE = 16, EVENT_LIMIT = 1 << 16, NAME_LIMIT = 256, UPDATE_NAME = 2 };

static const char old_magic[] = "PERFFILE", swapped_magic[] = "2ELIFREP";

static bool has_magic(struct cursor head, const char *magic)
{
    return cursor_left(&head) >= strlen(magic) && memcmp(head.at, magic, strlen(magic)) == 0;
}

bool perf_file_recognises(struct cursor head)
{
    return has_magic(head, PERF_MAGIC) || has_magic(head, old_magic) || has_magic(head, swapped_magic);
}

static struct cursor section_of(const struct perf_file *file, struct perf_section section)
{
    struct cursor whole = cursor_over(file->map.bytes, file->map.size);
    cursor_take(&whole, section.offset);
    return cursor_take(&whole, section.size);
}

static struct perf_section take_section(struct cursor *in)
{
    struct perf_section section = {0};
    cursor_read(in, &section, sizeof(section));
    return section;
}

static const char *take_text(struct cursor *in)
{
    struct cursor padded = cursor_take(in, cursor_u32(in));
    return cursor_string(&padded);
}

static void add_event(struct perf_file *file, struct cursor attr_bytes, struct cursor ids)
{
    struct perf_event_attr attr = {0};
    if (file->events.list.count == EVENT_LIMIT)
        return;
    cursor_read(&attr_bytes, &attr, MIN(sizeof(attr), cursor_left(&attr_bytes)));
    uint32_t event = perf_events_add(&file->events, &attr, NULL);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        perf_events_add_id(&file->events, event, cursor_u64(&ids));
}

static void name_event(struct perf_file *file, uint64_t event, const char *name)
{
    if (event < file->events.list.count && *name && !file->events.list.items[event].name)
        file->events.list.items[event].name = memory_require(strndup(name, NAME_LIMIT));
}

static void name_events(struct perf_file *file)
{
    struct cursor in = file->features[FEATURE_EVENT_NAMES];
    uint32_t count = cursor_u32(&in), attr_size = cursor_u32(&in);
    for (uint32_t event = 0; event < count && !in.failed; event++) {
        cursor_take(&in, attr_size);
        uint64_t id_count = cursor_u32(&in);
        const char *name = take_text(&in);
        struct cursor ids = cursor_take(&in, id_count * sizeof(uint64_t));
        uint64_t by_id = id_count ? map_get(&file->events.by_id, cursor_u64(&ids)) : 0;
        name_event(file, by_id ? by_id - 1 : event, name);
    }
}

static void describe_event(struct perf_file *file, struct cursor body)
{
    struct cursor start = body;
    uint32_t size = (uint32_t)(cursor_u64(&start) >> 32);
    struct cursor attr = cursor_take(&body, size ? size : PERF_ATTR_SIZE_VER0);
    if (!attr.failed)
        add_event(file, attr, body);
}

static void describe_ids(struct perf_file *file, struct cursor body)
{
    for (uint64_t count = cursor_u64(&body); count-- && !body.failed;) {
        uint64_t event = cursor_u64(&body), id = cursor_u64(&body);
        if (!body.failed && event < file->events.list.count)
            perf_events_add_id(&file->events, (uint32_t)event, id);
    }
}

void perf_file_describe(struct perf_file *file, const struct perf_record *record, bool stays)
{
    struct cursor body = perf_record_body(record);
    if (record->type == RECORD_ATTRIBUTES) {
        describe_event(file, body);
    } else if (record->type == RECORD_EVENT_IDS) {
        describe_ids(file, body);
    } else if (record->type == RECORD_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
        uint64_t event = map_get(&file->events.by_id, cursor_u64(&body)) - 1;
        name_event(file, event, cursor_string(&body));
    } else if (record->type == RECORD_FEATURE && stays) {
        uint64_t feature = cursor_u64(&body);
        if (feature < FEATURE_LIMIT && cursor_left(&body))
            file->features[feature] = body;
    }
    file->has_processor_trace |= record->type == RECORD_AUXTRACE;
}

// What a file has in its header, a pipe has in its first records.
static void open_pipe(struct perf_file *file)
{
    file->is_pipe = true;
    file->data = cursor_over(file->map.bytes + PIPE_HEADER_SIZE, file->map.size - PIPE_HEADER_SIZE);
    struct cursor in = file->data;
    for (struct perf_record record; perf_file_take_record(file, &in, &record) && record.type != PERF_RECORD_SAMPLE &&
                                    record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED_SIZED;) {
        perf_file_describe(file, &record, true);
        file->described_until = in.at;
    }
}

static struct error *read_events(struct perf_file *file, const struct perf_header *header)
{
    struct cursor entries = section_of(file, header->attrs);
    if (entries.failed || header->attr_stride < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section))
        return error_new("%s: the list of events at byte %" PRIu64 " is damaged or cut off", file->path,
                         header->attrs.offset);
    size_t id_bytes = 0;
    while (cursor_left(&entries) >= header->attr_stride) {
        struct cursor attr = cursor_take(&entries, header->attr_stride - sizeof(struct perf_section));
        struct cursor ids = section_of(file, take_section(&entries));
        id_bytes += cursor_left(&ids);
        if (ids.failed || id_bytes > file->map.size)
            return error_new("%s: the ids of event %zu lie outside the file", file->path, file->events.list.count);
        add_event(file, attr, ids);
    }
    return NULL;
}

static void read_features(struct perf_file *file, const struct perf_header *header)
{
    struct cursor table = cursor_over(file->data.end, (size_t)(file->map.bytes + file->map.size - file->data.end));
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        if (!(header->features[feature / 8] >> feature % 8 & 1))
            continue;
        struct cursor section = section_of(file, take_section(&table));
        if (table.failed || section.failed)
            file->is_cut = true;
        else
            file->features[feature] = section;
    }
}

static struct error *open_sections(struct perf_file *file, const struct perf_header *header)
{
    TRY(read_events(file, header));
    if (header->data.offset > file->map.size)
        return error_new("%s: the file ends before its records, which start at byte %" PRIu64, file->path,
                         header->data.offset);
    // A recorder writes the size when it ends. With no records at all, the table of features points just past itself.
    size_t rest = file->map.size - header->data.offset;
    struct cursor after = cursor_over(file->map.bytes + header->data.offset, rest);
    bool is_empty = !header->data.size && cursor_u64(&after) - header->data.offset <= rest && !after.failed;
    file->is_cut = (!header->data.size && !is_empty) || header->data.size > rest;
    file->data = cursor_over(file->map.bytes + header->data.offset, file->is_cut ? rest : header->data.size);
    if (!file->is_cut)
        read_features(file, header);
    return NULL;
}

static struct error *read_header(struct perf_file *file)
{
    struct cursor in = cursor_over(file->map.bytes, file->map.size);
    if (!perf_file_recognises(in))
        return error_new("%s: not a perf.data file", file->path);
    if (has_magic(in, swapped_magic))
        return error_new("%s: recorded on a big-endian machine; give calltrie the text of 'perf script'", file->path);
    struct perf_header header = {0};
    cursor_read(&in, &header, MIN(sizeof(header), file->map.size));
    if (header.size > file->map.size || file->map.size < PIPE_HEADER_SIZE)
        return error_new("%s: the file ends at byte %zu, within its header", file->path, file->map.size);
    if (header.size == PIPE_HEADER_SIZE) {
        open_pipe(file);
        return NULL;
    }
    if (header.size < offsetof(struct perf_header, features))
        return error_new("%s: the size of the header, at byte 8, is damaged", file->path);
    if (header.size < sizeof(header))
        memset(header.features, 0, sizeof(header.features));
    return open_sections(file, &header);
}

struct error *perf_file_open(const char *path, int descriptor, struct perf_file **out)
{
    SCOPED(perf_file) struct perf_file *file = NEW(struct perf_file);
    file->path = memory_require(strdup(path));
    file->is_in_progress = file_is_in_progress(descriptor);
    TRY(file_map_init(&file->map, descriptor, path));
    file->described_until = file->map.bytes;
    TRY(read_header(file));
    if (file->features[FEATURE_FOLDER].at)
        return error_new("%s: its samples lie in other files; join them with 'perf inject -i FOLDER -o FILE'", path);
    if (!file->events.list.count)
        return error_new("%s: its header lists no events: it is damaged or cut off", path);
    name_events(file);
    *out = MOVE(file);
    return NULL;
}

void perf_file_destroy(struct perf_file *file)
{
    if (!file)
        return;
    perf_events_fini(&file->events);
    file_map_fini(&file->map);
    free(file->path);
    free(file);
}

const char *perf_file_text(const struct perf_file *file, enum perf_feature feature)
{
    struct cursor in = file->features[feature];
    return in.at ? take_text(&in) : "";
}

char *perf_file_command_line(const struct perf_file *file)
{
    struct cursor in = file->features[FEATURE_COMMAND_LINE];
    VECTOR(char) line = {0};
    for (uint32_t count = cursor_u32(&in); count-- && !in.failed;) {
        const char *word = take_text(&in);
        vector_append(&line, word, strlen(word));
        vector_push(&line, ' ');
    }
    if (line.count)
        *vector_last(&line) = '\0';
    return line.items;
}

const char *perf_file_meta(const struct perf_file *file, const char *key)
{
    for (struct cursor in = file->features[FEATURE_META]; cursor_left(&in);) {
        const char *own = cursor_string(&in), *value = cursor_string(&in);
        if (strcmp(own, key) == 0)
            return value;
    }
    return "";
}

bool perf_file_next_build_id(struct cursor *entries, struct perf_mapping *out)
{
    if (cursor_left(entries) < RECORD_HEADER_SIZE)
        return false;
    struct perf_record entry = perf_record_at(entries->at);
    return entry.size >= RECORD_HEADER_SIZE && !cursor_take(entries, entry.size).failed &&
           perf_build_id_parse(&entry, out);
}

bool perf_file_is_simpleperf(const struct perf_file *file)
{
    struct cursor words = file->features[FEATURE_COMMAND_LINE];
    if (file->features[FEATURE_VERSION].at)
        return false;
    return file->features[FEATURE_META].at || file->features[FEATURE_SYMBOLS].at ||
           file->features[FEATURE_SYMBOLS_PROTOBUF].at ||
           (cursor_u32(&words) && strstr(take_text(&words), "simpleperf"));
}

size_t perf_file_table_size(const struct perf_file *file)
{
    size_t size = file->events.by_id.capacity * sizeof(struct map_entry);
    return size + file->events.list.count * (sizeof(struct perf_event) + NAME_LIMIT) +
           file->events.id_count * 2 * sizeof(uint64_t);
}
