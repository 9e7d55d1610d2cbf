#include "formats/xray/reader.h"

#include "formats/xray/sleds.h"

#include <inttypes.h>

static void destroy(struct reader *base)
{
    struct xray_reader *reader = (struct xray_reader *)base;
    xray_log_fini(&reader->log);
    map_fini(&reader->functions);
    vector_fini(&reader->low_functions);
    pairing_faults_fini(&reader->faults);
    free(reader);
}

struct xray_reader *xray_reader_of(const struct recording *recording)
{
    return recording->reader && recording->reader->destroy == destroy ? (struct xray_reader *)recording->reader : NULL;
}

static void add_function(struct xray_reader *reader, struct catalog *catalog, const struct map_entry *seen,
                         const struct xray_sled *sled)
{
    int32_t number = (int32_t)seen->key;
    SCOPED(memory)
    char *symbol = !sled           ? memory_format("#%d", number)
                   : *sled->symbol ? memory_format("%s", sled->symbol)
                                   : memory_format("@(%" PRIx64 ")", sled->function);
    function_id id = catalog_add_function(catalog, (struct function){.symbol = symbol,
                                                                     .address = sled ? sled->function : 0,
                                                                     .size = sled ? sled->size : 0,
                                                                     .number = number,
                                                                     .has_number = true});
    struct value_type types[ARGUMENT_LIMIT];
    for (size_t i = 0; i < seen->value - 1; i++)
        types[i] = (struct value_type){VALUE_AUTOMATIC, sizeof(uint64_t), (uint8_t)(i + 1)};
    catalog_set_types(catalog, id, types, seen->value - 1, false);
    *map_put(&reader->functions, seen->key) = id + 1UL;
    if (seen->key < reader->low_functions.count)
        reader->low_functions.items[seen->key] = id + 1;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE((int32_t)((const struct map_entry *)left)->key, (int32_t)((const struct map_entry *)right)->key);
}

static void add_functions(struct xray_reader *reader, struct recording *recording, const struct xray_map *map)
{
    SCOPED(map) struct map sleds = {0};
    for (size_t i = map->sleds.count; i--;)
        *map_put(&sleds, (uint32_t)map->sleds.items[i].id) = i + 1;
    SCOPED(vector) VECTOR(struct map_entry) seen = {0};
    map_each (entry, &reader->log.survey.functions)
        vector_push(&seen, *entry);
    vector_sort(&seen, compare_numbers);
    vector_extend(&reader->low_functions, reader->log.survey.low_functions.count);
    size_t missing = 0;
    vector_each (entry, &seen) {
        uint64_t index = map_get(&sleds, entry->key);
        missing += !index;
        add_function(reader, &recording->catalog, entry, index ? &map->sleds.items[index - 1] : NULL);
    }
    if (missing && map->sleds.count)
        recording_warn(recording, "the map lacks %zu of the log's %zu functions; is it of the program that was run?",
                       missing, seen.count);
}

static struct error *name_functions(struct xray_reader *reader, struct recording *recording, const char *map_path)
{
    struct catalog *catalog = &recording->catalog;
    if (reader->log.survey.functions.count >= FUNCTION_LIMIT)
        return error_new("%s: it has more than the %d functions that calltrie can tell apart", recording->path,
                         FUNCTION_LIMIT - 1);
    SCOPED(xray_map) struct xray_map map = {0};
    if (map_path)
        TRY(xray_map_init(&map, map_path));
    const char *build_id = map.binary ? map.binary->file->build_id : "";
    catalog_add_module(catalog, (struct module){map_path, build_id, .is_executable = true, .has_sources = !*build_id});
    add_functions(reader, recording, &map);
    // Source lines are looked up when they are wanted, but only in a file that a build id vouches for.
    struct debug_info *info = map.binary && !*build_id ? binary_debug_info(map.binary) : NULL;
    for (function_id id = 0; info && id < catalog->functions.count; id++)
        catalog_set_source(catalog, id, info);
    recording->lacks_names = !map_path;
    return NULL;
}

static void add_tasks(struct xray_reader *reader, struct recording *recording, const char *map_path)
{
    const char *name = string_pool_add(&recording->pool, map_path ? basename(map_path) : "thread");
    uint64_t origin = UINT64_MAX;
    vector_each (thread, &reader->log.survey.threads)
        origin = thread->span.has_any ? MIN(origin, thread->span.first) : origin;
    vector_each (thread, &reader->log.survey.threads) {
        struct xray_span span =
            thread->span.has_any ? thread->span : (struct xray_span){.first = origin, .last = origin};
        vector_push(&recording->tasks, (struct task){.pid = (int32_t)(thread->pid ? thread->pid : thread->tid),
                                                     .tid = (int32_t)thread->tid,
                                                     .name = name,
                                                     .start = span.first,
                                                     .end = saturating_add(span.last, span.lost)});
        vector_each (extent, &thread->extents)
            vector_last(&recording->tasks)->data_size += extent->end - extent->offset;
    }
}

static void add_facts(const struct xray_log *log, struct recording *recording)
{
    SCOPED(memory)
    char *format = memory_format("XRay %s mode, version %u%s",
                                 log->header.type == XRAY_FLIGHT_RECORDER ? "flight-recorder" : "basic",
                                 log->header.version, log->is_yaml ? ", in YAML" : "");
    SCOPED(memory) char *frequency = memory_format("%" PRIu64 " ticks a second", log->header.frequency);
    recording_add_fact(recording, FACT_SYSTEM, "format", format);
    recording_add_fact(recording, FACT_SYSTEM, "clock", log->header.frequency ? frequency : "of unknown frequency");
}

static struct error *open_log(const struct input *input, struct recording *recording)
{
    const struct input_options *options = input->options;
    struct xray_reader *reader = NEW(struct xray_reader);
    *reader = (struct xray_reader){.reader = {xray_reader_open_calls, destroy},
                                   .faults = {recording, options->keeps_going},
                                   .wants_cpus = options->wants_cpus};
    recording->reader = &reader->reader;
    TRY(xray_log_init(&reader->log, input, recording));
    TRY(name_functions(reader, recording, options->instrumentation_map));
    add_tasks(reader, recording, options->instrumentation_map);
    add_facts(&reader->log, recording);
    recording->unit = UNIT_PLAIN;
    recording->frequency = reader->log.header.frequency;
    recording->has_cpus = true;
    if (!options->keeps_ticks)
        recording_count_nanoseconds(recording);
    return NULL;
}

const struct format xray_format = {.name = "xray", .recognises = xray_log_recognises, .open = open_log};
