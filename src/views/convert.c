#include "views/convert.h"

#include "base/json.h"
#include "formats/xray/ordered.h"
#include "formats/xray/reader.h"
#include "model/merge.h"
#include "model/slices.h"
#include "model/trie.h"
#include "views/style.h"
#include "views/xray_text.h"

#include <inttypes.h>
#include <math.h>

struct conversion {
    struct query *query;
    struct catalog *catalog;
    const struct convert_options *options;
    const struct xray_reader *reader; // NULL unless the input is one XRay log
    struct xray_header header;
    struct output *out;
    char **names;       // by function, quoted for the format
    struct trie paths;  // of all tasks together
    node_id *positions; // by task
    bool has_begun;
    uint64_t events_left_out;
};

static void conversion_fini(struct conversion *conversion)
{
    for (size_t i = 0; i < conversion->catalog->functions.count; i++)
        free(conversion->names[i]);
    free((void *)conversion->names);
    trie_fini(&conversion->paths);
    free(conversion->positions);
}
SCOPE_FINISHES(conversion)

static const char *name_of(struct conversion *conversion, function_id id)
{
    if (LIKELY(conversion->names[id]))
        return conversion->names[id];
    SCOPED(memory) char *number = memory_format("%d", catalog_number(conversion->catalog, id));
    bool has_name = conversion->options->has_names || !catalog_function(conversion->catalog, id)->has_number;
    const char *name = has_name ? catalog_name(conversion->catalog, id) : number;
    return conversion->names[id] =
               conversion->options->format == CONVERT_YAML ? yaml_scalar(name, strlen(name)) : json_quote(name, false);
}

// ---- Raw and YAML ----

static void write_raw_header(const struct xray_header *header, struct output *out)
{
    struct xray_file_header raw = {.version = (uint16_t)MAX(MIN(header->version, 3), 1),
                                   .type = XRAY_BASIC,
                                   .flags = header->has_constant_tsc * XRAY_CONSTANT_TSC |
                                            header->has_nonstop_tsc * XRAY_NONSTOP_TSC,
                                   .frequency = header->frequency};
    output_bytes(out, &raw, sizeof(raw));
}

static void write_raw(struct conversion *conversion, const struct xray_record *record, const uint8_t *notes)
{
    if (xray_is_event(record->kind)) {
        conversion->events_left_out++;
        return;
    }
    uint32_t pid = conversion->header.version >= 3 ? record->pid : 0;
    // Made in place: a copy would have to wait for its small members to be stored.
    struct xray_basic_record *call = (void *)output_reserve(conversion->out, sizeof(*call));
    *call = (struct xray_basic_record){XRAY_BASIC_CALL,      (uint8_t)record->cpu, record->kind, record->function,
                                       .time = record->time, .tid = record->tid,   .pid = pid};
    output_commit(conversion->out, (const char *)(call + 1));
    if (!record->note)
        return;
    for (struct cursor values = notes_find(notes_of(notes, record->note), NOTE_VALUES); cursor_left(&values);) {
        struct xray_basic_record raw = {XRAY_BASIC_ARGUMENT, .function = record->function,
                                        .argument = {record->tid, pid, cursor_u64(&values)}};
        output_bytes(conversion->out, &raw, sizeof(raw));
    }
}

// `function` is FUNCTION_LIMIT if the record is of none.
static void write_record(struct conversion *conversion, const struct xray_record *record, function_id function,
                         const uint8_t *notes)
{
    if (conversion->options->format == CONVERT_RAW) {
        write_raw(conversion, record, notes);
        return;
    }
    if (!conversion->has_begun)
        xray_text_header(&conversion->header, true, conversion->out);
    conversion->has_begun = true;
    SCOPED(memory) char *number = function < FUNCTION_LIMIT ? NULL : memory_format("'%d'", record->function);
    xray_text_record(record, number ? number : name_of(conversion, function), notes, conversion->out);
}

static bool copy_records(void *context, const struct xray_record *records, size_t count, const uint8_t *notes)
{
    struct conversion *conversion = context;
    for (const struct xray_record *record = records; record < records + count; record++) {
        uint64_t known = map_get(&conversion->reader->functions, (uint32_t)record->function);
        write_record(conversion, record, known ? (function_id)known - 1 : FUNCTION_LIMIT, notes);
    }
    return !conversion->out->failure;
}

static void write_call(struct conversion *conversion, struct call_batch batch, const struct call_event *event,
                       function_id function)
{
    const struct task *task = &conversion->query->recording->tasks.items[batch.task];
    struct cursor cpu = notes_find(notes_of(batch.notes, event->note), NOTE_CPU);
    // Only XRay's own arguments are all of eight bytes.
    bool has_arguments = call_is_entry(event->code) && catalog_function(conversion->catalog, function)->has_number &&
                         !notes_find(notes_of(batch.notes, event->note), NOTE_VALUES).failed;
    struct xray_record record = {.time = event->time,
                                 .function = catalog_number(conversion->catalog, function),
                                 .tid = (uint32_t)task->tid,
                                 .pid = conversion->header.version >= 3 ? (uint32_t)task->pid : 0,
                                 .note = has_arguments ? event->note : 0,
                                 .cpu = (uint16_t)cursor_unsigned(&cpu, 2),
                                 .kind = has_arguments                ? XRAY_ENTER_ARGUMENTS
                                         : call_is_entry(event->code) ? XRAY_ENTER
                                                                      : XRAY_EXIT};
    write_record(conversion, &record, function, batch.notes);
}

// ---- Chrome's trace events ----

// What printf's %.*f gives, in a tenth of the time.
static char *put_decimals(char *at, double value, bool has_four)
{
    if (value >= 0x1p63)
        return at + strfromd(at, 2UL * AMOUNT_ROOM, has_four ? "%.4f" : "%.3f", value);
    uint64_t scale = has_four ? 10000 : 1000, whole = (uint64_t)value;
    // A long double holds this product exactly.
    uint64_t decimals = (uint64_t)llrintl((long double)(value - (double)whole) * scale);
    char *point = put_number(at, whole + decimals / scale, 0);
    at = put_number(point, scale + decimals % scale, 0);
    *point = '.';
    return at;
}

static void write_trace_event(struct conversion *conversion, struct call_batch batch, const struct call_event *event,
                              node_id node)
{
    const struct task *task = &conversion->query->recording->tasks.items[batch.task];
    struct output *out = conversion->out;
    bool is_recent = conversion->header.version >= 3;
    double scale = conversion->header.frequency ? 1e6 / (double)conversion->header.frequency : 1;
    output_text(out, conversion->has_begun ? ",\n    { \"name\" : " : "\n    { \"name\" : ");
    conversion->has_begun = true;
    output_text(out, name_of(conversion, trie_node(&conversion->paths, node)->key));
    char *at = stpcpy(output_reserve(out, 8UL * AMOUNT_ROOM), ", \"ph\" : \"");
    *at++ = call_is_entry(event->code) ? 'B' : 'E';
    at = put_number(stpcpy(at, "\", \"tid\" : \""), (uint32_t)task->tid, 0);
    at = put_number(stpcpy(at, "\", \"pid\" : \""), is_recent ? (uint32_t)task->pid : 1, 0);
    at = put_decimals(stpcpy(at, "\", \"ts\" : \""), scale * (double)event->time, is_recent);
    output_commit(out, stpcpy(put_number(stpcpy(at, "\", \"sf\" : \""), node - 1, 0), "\" }"));
}

static void write_stack_frames(struct conversion *conversion)
{
    output_text(conversion->out, "\n  ],\n  \"displayTimeUnit\": \"ns\",\n  \"stackFrames\": {");
    for (node_id id = 1; id < conversion->paths.nodes.count; id++) {
        const struct trie_node *node = trie_node(&conversion->paths, id);
        output_format(conversion->out, "%s\n    \"%u\" : { \"name\" : %s", id > 1 ? "," : "", id - 1,
                      name_of(conversion, node->key));
        if (node->parent)
            output_format(conversion->out, ", \"parent\": \"%u\"", node->parent - 1);
        output_text(conversion->out, " }");
    }
    output_text(conversion->out, "\n  }\n}\n");
}

// ---- From the call stream ----

static void convert_calls(void *context, struct call_batch batch)
{
    struct conversion *conversion = context;
    node_id *position = &conversion->positions[batch.task];
    for (const struct call_event *event = batch.events; event < batch.events + batch.count; event++) {
        bool is_entry = call_is_entry(event->code);
        node_id node = is_entry ? trie_child(&conversion->paths, *position, call_function(event->code)) : *position;
        *position = is_entry ? node : trie_node(&conversion->paths, node)->parent;
        if (event->code == CALL_UNFINISHED)
            continue;
        if (conversion->options->format == CONVERT_TRACE_EVENT)
            write_trace_event(conversion, batch, event, node);
        else
            write_call(conversion, batch, event, trie_node(&conversion->paths, node)->key);
    }
}

static struct error *convert_stream(struct conversion *conversion)
{
    if (!conversion->options->by_time)
        return query_by_task_until(conversion->query, convert_calls, conversion, &conversion->out->failure);
    return merge_by_time_until(conversion->query, convert_calls, conversion, &conversion->out->failure);
}

struct error *convert_print(struct query *query, const struct convert_options *options, const struct notices *notices,
                            struct output *out)
{
    struct recording *recording = query->recording;
    SCOPED(conversion)
    struct conversion conversion = {.query = query,
                                    .catalog = &recording->catalog,
                                    .options = options,
                                    .reader = xray_reader_of(recording),
                                    .header = {3, XRAY_BASIC, true, true},
                                    .out = out,
                                    .names = NEW_ARRAY(char *, recording->catalog.functions.count),
                                    .positions = NEW_ARRAY(node_id, recording->tasks.count)};
    trie_init(&conversion.paths);
    if (conversion.reader)
        conversion.header = conversion.reader->log.header;
    conversion.header.frequency = query_frequency(query);
    if (options->format == CONVERT_RAW)
        write_raw_header(&conversion.header, out);
    if (options->format == CONVERT_TRACE_EVENT)
        output_text(out, "{\n  \"traceEvents\": [");
    if (conversion.reader && options->format != CONVERT_TRACE_EVENT && !query_is_filtered(query))
        TRY(xray_log_in_order(&conversion.reader->log, options->by_time, copy_records, &conversion));
    else
        TRY(convert_stream(&conversion));
    if (options->format == CONVERT_YAML && !conversion.has_begun)
        xray_text_header(&conversion.header, false, out);
    if (options->format == CONVERT_YAML)
        xray_text_end(out);
    if (options->format == CONVERT_TRACE_EVENT)
        write_stack_frames(&conversion);
    if (options->format == CONVERT_TRACE_EVENT && !conversion.header.frequency)
        notices->say("the log gives no frequency, so each tick is written as a microsecond");
    if (options->format == CONVERT_RAW && recording->catalog.functions.count &&
        !recording->catalog.functions.items->has_number)
        notices->say("the raw format has no names; 'calltrie account' lists the ids that the functions got");
    if (conversion.events_left_out)
        notices_say(notices, "the raw format has no place for the log's %" PRIu64 " events; -f yaml keeps them",
                    conversion.events_left_out);
    return NULL;
}
