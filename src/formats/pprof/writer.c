#include "formats/pprof/writer.h"

#include "base/protobuf.h"
#include "base/text.h"
#include "formats/pprof/fields.h"
#include "model/call_tree.h"
#include "model/stack_trie.h"

#include <zlib.h>

enum { PACK_SIZE = 64 << 10, GZIP_WINDOW = MAX_WBITS + 16 };

// The ids in the file are those of places, functions and modules, plus one.
struct pprof_writer {
    struct samples *samples;
    struct trie trie; // the root's children are threads, and the keys below them are places
    VECTOR(struct call_sum) sums;
    struct stack_finger finger;
    VECTOR(uint32_t) keys;
    struct interner strings;
    byte_vector bytes; // not yet packed
    z_stream packer;
    struct output *out;
};

struct pprof_writer *pprof_writer_create(struct samples *samples)
{
    struct pprof_writer *writer = NEW(struct pprof_writer);
    writer->samples = samples;
    trie_init(&writer->trie);
    interner_add(&writer->strings, "");
    // Only a lack of memory fails it.
    bool is_ready = deflateInit2(&writer->packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) == Z_OK;
    return memory_require(is_ready ? writer : NULL);
}

void pprof_writer_destroy(struct pprof_writer *writer)
{
    trie_fini(&writer->trie);
    vector_fini(&writer->sums);
    vector_fini(&writer->finger.steps);
    vector_fini(&writer->keys);
    interner_fini(&writer->strings);
    vector_fini(&writer->bytes);
    deflateEnd(&writer->packer);
    free(writer);
}

void pprof_writer_add(struct pprof_writer *writer, const struct sample *sample, const place_id *frames, uint32_t depth)
{
    uint32_t *keys = vector_reserve(&writer->keys, depth + 1);
    keys[0] = sample->thread;
    for (uint32_t i = 0; i < depth; i++)
        keys[depth - i] = frames[i];
    node_id node = stack_finger_find(&writer->finger, &writer->trie, keys, depth + 1);
    vector_extend(&writer->sums, writer->trie.nodes.count);
    writer->sums.items[node] = call_sum_add(writer->sums.items[node], (struct call_sum){sample->count, sample->weight});
}

static void pack(struct pprof_writer *writer, int flush)
{
    z_stream *packer = &writer->packer;
    packer->next_in = writer->bytes.items;
    packer->avail_in = (uInt)writer->bytes.count;
    do {
        packer->next_out = (Bytef *)output_reserve(writer->out, OUTPUT_CAPACITY / 4);
        packer->avail_out = OUTPUT_CAPACITY / 4;
        deflate(packer, flush);
        output_commit(writer->out, (char *)packer->next_out);
    } while (!packer->avail_out);
    writer->bytes.count = 0;
}

// Ends a field of the profile itself.
static void end_item(struct pprof_writer *writer, size_t start)
{
    protobuf_end(&writer->bytes, start);
    if (writer->bytes.count >= PACK_SIZE)
        pack(writer, Z_NO_FLUSH);
}

static void put_string(struct pprof_writer *writer, uint32_t field, const char *text)
{
    protobuf_put_number(&writer->bytes, field, interner_add(&writer->strings, text ? text : ""));
}

static void put_type(struct pprof_writer *writer, uint32_t field, const char *name, const char *unit)
{
    size_t type = protobuf_begin(&writer->bytes, field);
    put_string(writer, TYPE_NAME, name);
    put_string(writer, TYPE_UNIT, unit);
    end_item(writer, type);
}

// Stores of profiles know processor time by the name that Go gives it.
static const char *type_name(const struct sample_event *event)
{
    bool is_clock = text_starts_with(event->name, "cpu-clock") || text_starts_with(event->name, "task-clock");
    return is_clock && !event->is_off_cpu && event->unit == UNIT_NANOSECONDS ? "cpu" : event->name;
}

static const char *unit_name(const struct sample_event *event)
{
    return event->unit == UNIT_NANOSECONDS ? "nanoseconds" : "count";
}

static void put_label(struct pprof_writer *writer, const char *key, const char *text, int32_t number)
{
    size_t label = protobuf_begin(&writer->bytes, SAMPLE_LABEL);
    put_string(writer, LABEL_KEY, key);
    if (text)
        put_string(writer, LABEL_TEXT, text);
    else
        protobuf_put_number(&writer->bytes, LABEL_NUMBER, (uint64_t)number);
    protobuf_end(&writer->bytes, label);
}

static void put_sample(struct pprof_writer *writer, node_id leaf, bool has_counts)
{
    byte_vector *out = &writer->bytes;
    size_t sample = protobuf_begin(out, PROFILE_SAMPLE), list = protobuf_begin(out, SAMPLE_LOCATIONS);
    const struct trie_node *node = trie_node(&writer->trie, leaf);
    for (; node->parent; node = trie_node(&writer->trie, node->parent))
        bytes_put_varint(out, node->key + 1);
    protobuf_end(out, list);
    list = protobuf_begin(out, SAMPLE_VALUES);
    if (has_counts)
        bytes_put_varint(out, MIN(writer->sums.items[leaf].count, INT64_MAX));
    bytes_put_varint(out, MIN(writer->sums.items[leaf].time, INT64_MAX));
    protobuf_end(out, list);
    if (writer->samples->has_threads) {
        const struct sample_thread *thread = &writer->samples->threads.items[node->key];
        put_label(writer, "thread", thread->name, 0);
        put_label(writer, "pid", NULL, thread->pid);
        put_label(writer, "tid", NULL, thread->tid);
    }
    end_item(writer, sample);
}

static void put_location(struct pprof_writer *writer, place_id id)
{
    const struct place *place = &writer->samples->places.items[id];
    byte_vector *out = &writer->bytes;
    size_t location = protobuf_begin(out, PROFILE_LOCATION);
    protobuf_put_number(out, ITEM_ID, id + 1);
    protobuf_put_number(out, LOCATION_MAPPING, place->module + 1);
    protobuf_put_number(out, LOCATION_ADDRESS, place->address);
    size_t line = protobuf_begin(out, LOCATION_LINE);
    protobuf_put_number(out, LINE_FUNCTION, place->function + 1);
    // The file is the function's, so the line of code that was inlined from another would be wrong there.
    const char *file = catalog_function(&writer->samples->recording->catalog, place->function)->file;
    protobuf_put_number(out, LINE_NUMBER, place->file && strcmp(place->file, file) == 0 ? place->line : 0);
    protobuf_end(out, line);
    end_item(writer, location);
}

static void put_function(struct pprof_writer *writer, function_id id)
{
    struct catalog *catalog = &writer->samples->recording->catalog;
    const struct function *function = catalog_function(catalog, id);
    size_t item = protobuf_begin(&writer->bytes, PROFILE_FUNCTION);
    protobuf_put_number(&writer->bytes, ITEM_ID, id + 1);
    put_string(writer, FUNCTION_NAME, catalog_name(catalog, id));
    // pprof would shorten a name that is also the symbol, as if it were C++.
    put_string(writer, FUNCTION_SYMBOL,
               strcmp(function->symbol, catalog_name(catalog, id)) != 0 ? function->symbol : "");
    put_string(writer, FUNCTION_FILE, function->file);
    protobuf_put_number(&writer->bytes, FUNCTION_LINE, function->line);
    end_item(writer, item);
}

// Addresses are those within each file, as if it were mapped at zero.
static void put_mapping(struct pprof_writer *writer, uint32_t id, uint64_t limit)
{
    const struct module *module = &writer->samples->recording->catalog.modules.items[id];
    size_t item = protobuf_begin(&writer->bytes, PROFILE_MAPPING);
    protobuf_put_number(&writer->bytes, ITEM_ID, id + 1);
    protobuf_put_number(&writer->bytes, MAPPING_LIMIT, limit);
    put_string(writer, MAPPING_FILE, module->path);
    put_string(writer, MAPPING_BUILD_ID, module->build_id);
    protobuf_put_number(&writer->bytes, MAPPING_HAS_FUNCTIONS, true);
    end_item(writer, item);
}

static bool is_program(const struct module *module)
{
    return *module->path == '/' && !strstr(basename(module->path), ".so");
}

// Only what the samples refer to.
static void put_tables(struct pprof_writer *writer)
{
    const struct samples *samples = writer->samples;
    const struct catalog *catalog = &samples->recording->catalog;
    SCOPED(memory) bool *has_place = NEW_ARRAY(bool, samples->places.count);
    SCOPED(memory) bool *has_function = NEW_ARRAY(bool, catalog->functions.count);
    SCOPED(memory) uint64_t *limits = NEW_ARRAY(uint64_t, catalog->modules.count);
    SCOPED(vector) VECTOR(uint32_t) modules = {0};
    vector_each (node, &writer->trie.nodes) {
        if (node->depth < 2 || has_place[node->key])
            continue;
        const struct place *place = &samples->places.items[node->key];
        put_location(writer, node->key);
        if (!has_function[place->function])
            put_function(writer, place->function);
        if (!limits[place->module])
            vector_push(&modules, place->module);
        has_place[node->key] = has_function[place->function] = true;
        limits[place->module] = MAX(limits[place->module], MIN(place->address, UINT64_MAX - 1) + 1);
    }
    // Readers take the first mapping for the program's.
    for (int are_programs = 1; are_programs >= 0; are_programs--)
        vector_each (module, &modules)
            if (is_program(&catalog->modules.items[*module]) == are_programs)
                put_mapping(writer, *module, limits[*module]);
}

static uint64_t duration_of(const struct recording *recording)
{
    uint64_t end = 0;
    vector_each (task, &recording->tasks)
        end = MAX(end, task->end);
    return recording->samples || recording->unit == UNIT_NANOSECONDS ? end - recording_origin(recording) : 0;
}

void pprof_writer_finish(struct pprof_writer *writer, uint32_t event_id, const struct recording *timed,
                         struct output *out)
{
    const struct samples *samples = writer->samples;
    const struct sample_event *event = event_id < samples->events.count
                                           ? &samples->events.items[event_id]
                                           : &(struct sample_event){.name = "samples", .unit = UNIT_PLAIN};
    const char *counted = event->is_trace ? "calls" : "samples";
    bool has_counts = !event->lacks_counts && strcmp(counted, event->name) != 0;
    writer->out = out;
    if (has_counts)
        put_type(writer, PROFILE_SAMPLE_TYPE, counted, "count");
    put_type(writer, PROFILE_SAMPLE_TYPE, type_name(event), unit_name(event));
    put_type(writer, PROFILE_PERIOD_TYPE, type_name(event), unit_name(event));
    struct call_sum whole = {0};
    for (node_id node = 1; node < writer->sums.count && !out->failure; node++) {
        whole = call_sum_add(whole, writer->sums.items[node]);
        if (writer->sums.items[node].count || writer->sums.items[node].time)
            put_sample(writer, node, has_counts);
    }
    protobuf_put_number(&writer->bytes, PROFILE_PERIOD,
                        has_counts && !event->is_trace && whole.count ? whole.time / whole.count : 1);
    protobuf_put_number(&writer->bytes, PROFILE_DURATION, duration_of(timed));
    put_tables(writer);
    vector_each (text, &writer->strings.strings) {
        SCOPED(memory) char *safe = text_printable(*text);
        size_t item = protobuf_begin(&writer->bytes, PROFILE_STRING);
        vector_append(&writer->bytes, safe, strlen(safe));
        end_item(writer, item);
    }
    pack(writer, Z_FINISH);
}
