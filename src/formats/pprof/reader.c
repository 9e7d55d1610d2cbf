// Reads a pprof profile, gzipped or not. Each of its sample types is an event.
#include "base/file.h"
#include "base/growth.h"
#include "base/protobuf.h"
#include "formats/formats.h"
#include "formats/pprof/fields.h"
#include "model/samples.h"

#define ZLIB_CONST
#include <zlib.h>

enum { SIZE_LIMIT = 1 << 30, SMALL_LIMIT = 64 << 20, PACKING_LIMIT = 64 };
enum { TYPE_LIMIT = 256, DEPTH_LIMIT = 1 << 20, FLAT_FIELDS = 8 };

struct sample_type {
    const char *name;
    uint64_t scale; // that makes nanoseconds of a time
    enum unit unit;
    bool is_count;
    uint32_t event;
};

struct pprof_mapping {
    uint32_t module;
    uint64_t bias;
};

struct pprof_reader {
    struct sample_reader reader;
    struct samples *samples;
    const char *path;
    byte_vector bytes;
    struct string_pool pool;
    string_vector strings;
    VECTOR(struct sample_type) types;
    size_t chosen, counting; // types; the second is SIZE_MAX if none counts the samples
    VECTOR(struct pprof_mapping) mappings;
    VECTOR(struct cursor) function_messages;
    // By the file's ids, plus one: the two above; and a location's first place, shifted, with how many it has.
    struct map mapping_ids, function_ids, locations;
    struct map functions; // of the catalog, by index of message and module; plus one
    place_id nowhere;     // for a sample that has no location
    const char *fault;
};

static void destroy(struct sample_reader *reader)
{
    struct pprof_reader *self = (struct pprof_reader *)reader;
    vector_fini(&self->bytes);
    string_pool_fini(&self->pool);
    vector_fini(&self->strings);
    vector_fini(&self->types);
    vector_fini(&self->mappings);
    vector_fini(&self->function_messages);
    map_fini(&self->mapping_ids);
    map_fini(&self->function_ids);
    map_fini(&self->locations);
    map_fini(&self->functions);
    free(self);
}

// ---- Messages ----

// A message's numbers, by field.
struct flat {
    uint64_t values[FLAT_FIELDS];
};

static struct flat read_flat(struct pprof_reader *self, struct cursor in)
{
    struct flat flat = {{0}};
    for (struct protobuf_field field; protobuf_next(&in, &field);)
        if (field.number < FLAT_FIELDS)
            flat.values[field.number] = field.value;
    self->fault = in.failed ? "a message is malformed" : self->fault;
    return flat;
}

static const char *string_at(struct pprof_reader *self, uint64_t index)
{
    if (index < self->strings.count)
        return self->strings.items[index];
    self->fault = "it names a string that the profile does not have";
    return "";
}

static size_t table_size(const struct pprof_reader *self)
{
    enum { ITEM_SIZE = 64 };
    return samples_size(self->samples) + self->pool.size + self->strings.count * 2 * sizeof(char *) +
           (self->mappings.count + self->function_messages.count) * ITEM_SIZE;
}

typedef void field_reader(struct pprof_reader *self, const struct protobuf_field *field, void *context);

// Fields come in any order, so each kind takes a pass of its own.
static struct error *each_field(struct pprof_reader *self, uint64_t number, field_reader *read, void *context)
{
    struct cursor in = cursor_over(self->bytes.items, self->bytes.count);
    while (cursor_left(&in)) {
        size_t offset = self->bytes.count - cursor_left(&in);
        struct protobuf_field field = {0};
        if (!protobuf_next(&in, &field))
            self->fault = "a field is malformed or cut off";
        else if (field.number == number)
            read(self, &field, context);
        if (!self->fault && field.number == number)
            TRY(growth_check(self->path, table_size(self), self->samples->input_size));
        if (self->fault)
            return error_new("%s: not a sound pprof profile at byte %zu of its content: %s", self->path, offset,
                             self->fault);
    }
    return NULL;
}

// ---- Tables ----

static void read_string(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    vector_push(&self->strings,
                string_pool_add_sized(&self->pool, (const char *)field->bytes.at, cursor_left(&field->bytes)));
}

static void read_type(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    static const char *const times[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    struct flat flat = read_flat(self, field->bytes);
    const char *unit = string_at(self, flat.values[TYPE_UNIT]);
    struct sample_type type = {string_at(self, flat.values[TYPE_NAME]), 1, UNIT_PLAIN, strcmp(unit, "count") == 0};
    for (uint64_t i = 0, scale = 1; i < COUNT_OF(times); i++, scale *= 1000)
        if (strcmp(unit, times[i]) == 0)
            type = (struct sample_type){type.name, scale, UNIT_NANOSECONDS};
    if (strcmp(type.name, "samples") == 0 || strcmp(type.name, "calls") == 0)
        self->counting = self->types.count;
    vector_push(&self->types, type);
    self->fault = self->types.count > TYPE_LIMIT ? "it has more than 256 sample types" : self->fault;
}

static void read_default(struct pprof_reader *self, const struct protobuf_field *field, void *name)
{
    *(const char **)name = string_at(self, field->value);
}

static void read_mapping(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    struct flat flat = read_flat(self, field->bytes);
    const char *path = string_at(self, flat.values[MAPPING_FILE]);
    uint32_t module =
        samples_module(self->samples, *path ? path : "unknown", string_at(self, flat.values[MAPPING_BUILD_ID]));
    vector_push(&self->mappings,
                (struct pprof_mapping){module, flat.values[MAPPING_START] - flat.values[MAPPING_OFFSET]});
    *map_put(&self->mapping_ids, flat.values[ITEM_ID]) = self->mappings.count;
}

static void read_function(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    vector_push(&self->function_messages, field->bytes);
    *map_put(&self->function_ids, read_flat(self, field->bytes).values[ITEM_ID]) = self->function_messages.count;
}

// The symbol serves for a name where it is mangled, so that --demangle has its way.
static function_id function_of(struct pprof_reader *self, uint64_t index, uint32_t module)
{
    uint64_t *id = map_put(&self->functions, index << 32 | module);
    if (!*id) {
        struct flat flat = read_flat(self, self->function_messages.items[index]);
        const char *name = string_at(self, flat.values[FUNCTION_NAME]);
        const char *symbol = string_at(self, flat.values[FUNCTION_SYMBOL]);
        bool is_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
        *id = 1 + catalog_add_function(&self->samples->recording->catalog,
                                       (struct function){.symbol = is_mangled || !*name ? symbol : name,
                                                         .file = string_at(self, flat.values[FUNCTION_FILE]),
                                                         .line = (uint32_t)flat.values[FUNCTION_LINE],
                                                         .module = module});
    }
    return (function_id)*id - 1;
}

static void add_line(struct pprof_reader *self, struct place place, struct cursor message)
{
    struct flat line = read_flat(self, message);
    uint64_t known = map_get(&self->function_ids, line.values[LINE_FUNCTION]);
    if (!known) {
        self->fault = "a location names a function that the profile does not have";
        return;
    }
    place.function = function_of(self, known - 1, place.module);
    const char *file = catalog_function(&self->samples->recording->catalog, place.function)->file;
    place.file = *file ? file : NULL;
    place.line = (uint32_t)line.values[LINE_NUMBER];
    place.is_named = true;
    samples_add_place(self->samples, place);
}

static void read_location(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    struct samples *samples = self->samples;
    struct flat flat = read_flat(self, field->bytes);
    uint64_t known = map_get(&self->mapping_ids, flat.values[LOCATION_MAPPING]), first = samples->places.count;
    struct pprof_mapping mapping =
        known ? self->mappings.items[known - 1] : (struct pprof_mapping){samples_module(samples, "unknown", "")};
    struct place place = {.address = flat.values[LOCATION_ADDRESS] - mapping.bias, .module = mapping.module};
    struct cursor in = field->bytes;
    for (struct protobuf_field line; protobuf_next(&in, &line);)
        if (line.number == LOCATION_LINE && !growth_is_excessive(table_size(self), samples->input_size))
            add_line(self, place, line.bytes);
    if (samples->places.count == first) {
        const char *path = samples->recording->catalog.modules.items[place.module].path;
        place.function = samples_add_unnamed(samples, place.module, path, place.address);
        samples_add_place(samples, place);
    }
    *map_put(&self->locations, flat.values[ITEM_ID]) = first << 32 | (samples->places.count - first);
}

static bool is_thread_name(const char *key)
{
    return strcmp(key, "thread") == 0 || strcmp(key, "thread_name") == 0 || strcmp(key, "comm") == 0;
}

static void read_label(struct pprof_reader *self, struct cursor message, struct sample_thread *thread)
{
    struct flat flat = read_flat(self, message);
    const char *key = string_at(self, flat.values[LABEL_KEY]);
    if (is_thread_name(key) && flat.values[LABEL_TEXT])
        thread->name = thread->process_name = string_at(self, flat.values[LABEL_TEXT]);
    else if (strcmp(key, "pid") == 0)
        thread->pid = (int32_t)flat.values[LABEL_NUMBER];
    else if (strcmp(key, "tid") == 0)
        thread->tid = (int32_t)flat.values[LABEL_NUMBER];
    else
        return;
    self->samples->has_threads = true;
}

static void find_threads(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    (void)context;
    struct cursor in = field->bytes;
    for (struct protobuf_field part; !self->samples->has_threads && protobuf_next(&in, &part);)
        if (part.number == SAMPLE_LABEL)
            read_label(self, part.bytes, &(struct sample_thread){0});
}

// One type is read: that of --event, else the profile's default, else the last.
static struct error *choose_type(struct pprof_reader *self, const char *wanted)
{
    if (!self->types.count)
        return error_new("%s: not a pprof profile: it has no sample types", self->path);
    if (!wanted)
        TRY(each_field(self, PROFILE_DEFAULT_TYPE, read_default, (void *)&wanted));
    self->chosen = self->types.count - 1;
    vector_each (type, &self->types)
        if (wanted && strcmp(type->name, wanted) == 0)
            self->chosen = (size_t)(type - self->types.items);
    if (self->counting == SIZE_MAX && self->types.items[self->chosen].is_count && self->types.count == 1)
        self->counting = self->chosen;
    bool is_trace = self->counting != SIZE_MAX && strcmp(self->types.items[self->counting].name, "calls") == 0;
    vector_each (type, &self->types) {
        struct sample_event event = {.name = type->name,
                                     .unit = type->unit,
                                     .is_trace = is_trace,
                                     .lacks_counts = self->counting == SIZE_MAX,
                                     .role =
                                         type == &self->types.items[self->chosen] ? EVENT_SAMPLED : EVENT_AUXILIARY};
        type->event = samples_event(self->samples, event, 0);
    }
    return NULL;
}

// ---- Samples ----

struct sampling {
    struct sample_stream *stream;
    uint64_t total;
    struct sample_thread thread; // of the last sample
    uint32_t thread_id;
};

static void add_frames(struct pprof_reader *self, struct cursor ids, struct sample_stream *stream, size_t first_frame)
{
    while (cursor_left(&ids) && !self->fault) {
        uint64_t location = map_get(&self->locations, cursor_varint(&ids));
        if (!location || ids.failed)
            self->fault = "a sample names a location that the profile does not have";
        for (uint32_t i = 0; i < (uint32_t)location; i++)
            vector_push(&stream->frames, (place_id)(location >> 32) + i);
        if (stream->frames.count - first_frame > DEPTH_LIMIT)
            self->fault = "a sample has more than a million frames";
    }
}

static void add_values(struct pprof_reader *self, struct cursor values, size_t *index, struct sample *sample)
{
    for (; cursor_left(&values); ++*index) {
        uint64_t value = cursor_varint(&values);
        sample->weight = *index == self->chosen ? value : sample->weight;
        sample->count = *index == self->counting ? value : sample->count;
    }
    if (values.failed || (sample->weight | sample->count) >> 63)
        self->fault = "a value is negative, as in the difference of two profiles; 'calltrie diff' compares them";
}

static void read_sample(struct pprof_reader *self, const struct protobuf_field *field, void *context)
{
    struct sampling *sampling = context;
    struct sample_stream *stream = sampling->stream;
    const struct sample_type *type = &self->types.items[self->chosen];
    struct sample sample = {.count = 1, .event = type->event, .first_frame = (uint32_t)stream->frames.count};
    struct sample_thread thread = {.name = "unknown", .process_name = "unknown"};
    struct cursor in = field->bytes;
    size_t value_count = 0;
    for (struct protobuf_field part; protobuf_next(&in, &part);)
        if (part.number == SAMPLE_LOCATIONS)
            add_frames(self, part.bytes, stream, sample.first_frame);
        else if (part.number == SAMPLE_VALUES)
            add_values(self, part.bytes, &value_count, &sample);
        else if (part.number == SAMPLE_LABEL)
            read_label(self, part.bytes, &thread);
    if (in.failed || value_count != self->types.count)
        self->fault = "a sample does not have one value for each sample type";
    else if (!self->fault && (__builtin_mul_overflow(sample.weight, type->scale, &sample.weight) ||
                              __builtin_add_overflow(sampling->total, sample.weight, &sampling->total)))
        self->fault = "its values add up to more than 64 bits hold";
    if (self->fault || (!sample.weight && (self->counting == SIZE_MAX || !sample.count))) {
        stream->frames.count = sample.first_frame;
        return;
    }
    if (stream->frames.count == sample.first_frame)
        vector_push(&stream->frames, self->nowhere);
    if (memcmp(&thread, &sampling->thread, sizeof(thread)) != 0)
        sampling->thread_id = samples_thread(self->samples, sampling->thread = thread);
    sample.thread = sampling->thread_id;
    sample_stream_add(stream, sample);
}

static struct error *read_samples(struct sample_reader *reader, struct sample_stream *stream)
{
    return each_field((struct pprof_reader *)reader, PROFILE_SAMPLE, read_sample, &(struct sampling){stream});
}

// ---- The file ----

static bool is_gzip(struct cursor head)
{
    return cursor_left(&head) >= 3 && memcmp(head.at, "\x1f\x8b\x08", 3) == 0;
}

// Stops soon after `limit` bytes. With no `out`, it only counts them. Returns zlib's status.
static int unpack(struct cursor in, size_t limit, byte_vector *out)
{
    enum { STEP = 64 << 10, GZIP_WINDOW = MAX_WBITS + 16 };
    z_stream stream = {.next_in = in.at, .avail_in = (uInt)cursor_left(&in)};
    int status = inflateInit2(&stream, GZIP_WINDOW);
    uint8_t scratch[STEP];
    for (size_t size = 0; status == Z_OK && size <= limit; size += STEP - stream.avail_out) {
        stream.next_out = out ? vector_reserve(out, STEP) : scratch;
        stream.avail_out = STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        if (out)
            out->count += STEP - stream.avail_out;
        // A gzip file may be several members.
        if (status == Z_STREAM_END && is_gzip(cursor_over(stream.next_in, stream.avail_in)))
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    return status;
}

// The format has no mark, so this goes by whether the first fields are those of a profile.
static bool recognises(const struct input *input)
{
    enum { FIELDS_TO_SEE = 4 };
    SCOPED(vector) byte_vector content = {0};
    if (is_gzip(input->head))
        unpack(input->head, 0, &content);
    struct cursor in = is_gzip(input->head) ? cursor_over(content.items, content.count) : input->head;
    size_t count = 0, messages = 0;
    for (struct protobuf_field field; count < FIELDS_TO_SEE && protobuf_next(&in, &field); count++) {
        bool is_sized = field.number <= PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
        if (field.number > PROFILE_LAST_FIELD || field.type != (is_sized ? WIRE_SIZED : WIRE_VARINT))
            return false;
        messages += is_sized;
    }
    return count >= 2 && messages;
}

// The rare large profile is measured first, so that one past the limit is refused before it fills the memory.
static int unpack_within_limit(struct cursor in, size_t limit, byte_vector *out)
{
    enum { UNMEASURED_LIMIT = 32 << 20 };
    int status = unpack(in, UNMEASURED_LIMIT, out);
    if (status != Z_OK || unpack(in, limit, NULL) == Z_OK)
        return status;
    out->count = 0;
    return unpack(in, limit, out);
}

static struct error *load(const struct input *input, byte_vector *out)
{
    struct file_map map;
    TRY(file_map_init(&map, input->descriptor, input->path));
    int status = map.size > SIZE_LIMIT ? Z_OK : Z_STREAM_END;
    size_t limit = MIN(SIZE_LIMIT, SMALL_LIMIT + PACKING_LIMIT * map.size);
    if (status == Z_STREAM_END && is_gzip(input->head))
        status = unpack_within_limit(cursor_over(map.bytes, map.size), limit, out);
    else if (status == Z_STREAM_END)
        vector_append(out, map.bytes, map.size);
    file_map_fini(&map);
    if (status == Z_OK)
        return error_new("%s: a pprof profile may unpack to 64 MiB and %d times its size, and to 1 GiB at most; this "
                         "one is too large",
                         input->path, PACKING_LIMIT);
    if (status != Z_STREAM_END)
        return error_new("%s: its gzip data is %s after %zu bytes of content", input->path,
                         status == Z_BUF_ERROR ? "cut off" : "damaged", out->count);
    return NULL;
}

static void add_nowhere(struct pprof_reader *self)
{
    uint32_t module = samples_module(self->samples, "unknown", "");
    function_id function =
        catalog_add_function(&self->samples->recording->catalog, (struct function){"(no stack)", .module = module});
    self->nowhere =
        samples_add_place(self->samples, (struct place){.function = function, .module = module, .is_named = true});
}

static struct error *open_profile(const struct input *input, struct recording *recording)
{
    struct pprof_reader *self = NEW(struct pprof_reader);
    *self = (struct pprof_reader){.reader = {read_samples, destroy},
                                  .path = string_pool_add(&recording->pool, input->path),
                                  .counting = SIZE_MAX};
    self->samples = samples_add_reader(recording, &self->reader);
    self->samples->chosen_event = input->options->event;
    self->samples->input_size += (size_t)input->status.st_size;
    TRY(load(input, &self->bytes));
    TRY(each_field(self, PROFILE_STRING, read_string, NULL));
    TRY(each_field(self, PROFILE_SAMPLE_TYPE, read_type, NULL));
    TRY(each_field(self, PROFILE_MAPPING, read_mapping, NULL));
    TRY(each_field(self, PROFILE_FUNCTION, read_function, NULL));
    TRY(each_field(self, PROFILE_LOCATION, read_location, NULL));
    TRY(each_field(self, PROFILE_SAMPLE, find_threads, NULL));
    add_nowhere(self);
    return choose_type(self, input->options->event);
}

const struct format pprof_format = {
    .name = "pprof", .recognises = recognises, .open = open_profile, .has_samples = true};
