#include "formats/calltrie/records.h"

#include "base/bytes.h"
#include "formats/calltrie/layout.h"

// Returns where the record's size goes.
static size_t begin_record(byte_vector *out, enum record_tag tag)
{
    vector_push(out, (uint8_t)tag);
    vector_extend(out, out->count + sizeof(uint32_t));
    return out->count;
}

static void end_record(byte_vector *out, size_t start)
{
    uint32_t size = (uint32_t)(out->count - start);
    memcpy(out->items + start - sizeof(size), &size, sizeof(size));
}

#define PUT_NUMBERS(out, ...) \
    put_numbers(out, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void put_numbers(byte_vector *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes_put_varint(out, numbers[i]);
}

// A number that must not exceed `most`.
static uint32_t read_up_to(struct cursor *in, uint64_t most)
{
    uint64_t number = cursor_varint(in);
    if (number > most)
        cursor_fail(in);
    return in->failed ? 0 : (uint32_t)number;
}

static void write_fact(byte_vector *out, const struct fact *fact)
{
    size_t start = begin_record(out, TAG_FACT);
    PUT_NUMBERS(out, fact->group);
    bytes_put_string(out, fact->key);
    bytes_put_string(out, fact->value);
    end_record(out, start);
}

static void read_fact(struct cursor *in, struct recording *recording)
{
    enum fact_group group = read_up_to(in, FACT_GROUP_COUNT - 1);
    const char *key = cursor_string(in);
    recording_add_fact(recording, group, key, cursor_string(in));
}

static void write_warning(byte_vector *out, const char *warning)
{
    size_t start = begin_record(out, TAG_WARNING);
    bytes_put_string(out, warning);
    end_record(out, start);
}

static void read_warning(struct cursor *in, struct recording *recording)
{
    recording_warn(recording, "%s", cursor_string(in));
}

static void read_unit(struct cursor *in, struct recording *recording)
{
    recording->unit = read_up_to(in, UNIT_PLAIN);
}

static void write_module(byte_vector *out, const struct module *module)
{
    size_t start = begin_record(out, TAG_MODULE);
    PUT_NUMBERS(out,
                (module->is_executable ? MODULE_IS_EXECUTABLE : 0U) | (module->has_sources ? MODULE_HAS_SOURCES : 0U),
                module->bias);
    bytes_put_string(out, module->path);
    bytes_put_string(out, module->build_id);
    if (module->stamp)
        PUT_NUMBERS(out, module->stamp);
    end_record(out, start);
}

static void read_module(struct cursor *in, struct recording *recording)
{
    uint64_t flags = cursor_varint(in);
    struct module module = {.is_executable = flags & MODULE_IS_EXECUTABLE, .has_sources = flags & MODULE_HAS_SOURCES};
    module.bias = cursor_varint(in);
    module.path = cursor_string(in);
    module.build_id = cursor_string(in);
    module.stamp = cursor_left(in) ? cursor_varint(in) : 0;
    catalog_add_module(&recording->catalog, module);
}

static void write_function(byte_vector *out, const struct catalog *catalog, const struct function *function)
{
    size_t start = begin_record(out, TAG_FUNCTION);
    unsigned flags = (function->is_library_call ? FUNCTION_IS_LIBRARY_CALL : 0U) |
                     (function->has_result ? FUNCTION_HAS_RESULT : 0U) |
                     (unsigned)function->off_cpu << FUNCTION_OFF_CPU_SHIFT;
    PUT_NUMBERS(out, flags, function->omission, function->module, function->address, function->size, function->line,
                function->column, function->argument_count);
    bytes_put_string(out, function->symbol);
    bytes_put_string(out, function->library);
    bytes_put_string(out, function->file);
    for (size_t i = 0; i < (size_t)function->argument_count + function->has_result; i++) {
        const struct value_type *type = &catalog->types.items[function->first_type + i];
        PUT_NUMBERS(out, type->format, type->size, type->number, type->is_hidden);
        bytes_put_string(out, type->detail);
    }
    end_record(out, start);
}

static void read_types(struct cursor *in, struct value_type *types, size_t count)
{
    for (struct value_type *type = types; type < types + count; type++) {
        type->format = (uint8_t)read_up_to(in, UINT8_MAX);
        type->size = (uint8_t)read_up_to(in, UINT8_MAX);
        type->number = (uint8_t)read_up_to(in, UINT8_MAX);
        type->is_hidden = cursor_varint(in);
        type->detail = cursor_string(in);
        if (!value_type_is_valid(type))
            cursor_fail(in);
    }
}

static void read_function(struct cursor *in, struct recording *recording)
{
    struct catalog *catalog = &recording->catalog;
    uint64_t flags = cursor_varint(in);
    struct function function = {.is_library_call = flags & FUNCTION_IS_LIBRARY_CALL};
    function.off_cpu = (flags >> FUNCTION_OFF_CPU_SHIFT & FUNCTION_OFF_CPU_MASK) % OFF_CPU_COUNT;
    function.omission = (uint8_t)read_up_to(in, OMISSION_COUNT - 1);
    function.module = read_up_to(in, UINT32_MAX);
    function.address = cursor_varint(in);
    function.size = read_up_to(in, UINT32_MAX);
    function.line = read_up_to(in, UINT32_MAX);
    function.column = read_up_to(in, UINT32_MAX);
    size_t argument_count = read_up_to(in, ARGUMENT_LIMIT);
    function.symbol = cursor_string(in);
    function.library = cursor_string(in);
    function.file = cursor_string(in);
    struct value_type types[ARGUMENT_LIMIT + 1];
    bool has_result = flags & FUNCTION_HAS_RESULT;
    read_types(in, types, argument_count + has_result);
    if (function.module >= catalog->modules.count || catalog->functions.count >= FUNCTION_LIMIT)
        cursor_fail(in);
    if (!in->failed)
        catalog_set_types(catalog, catalog_add_function(catalog, function), types, argument_count, has_result);
}

void records_write_task(byte_vector *out, const struct recording *recording, uint32_t task)
{
    const struct task *own = &recording->tasks.items[task];
    size_t start = begin_record(out, TAG_TASK);
    PUT_NUMBERS(out, task, (uint32_t)own->pid, (uint32_t)own->tid, (uint32_t)own->parent_pid, own->start, own->end);
    bytes_put_string(out, own->name);
    PUT_NUMBERS(out, own->idle);
    end_record(out, start);
}

static void read_task(struct cursor *in, struct recording *recording)
{
    uint32_t index = read_up_to(in, recording->tasks.count);
    vector_extend(&recording->tasks, index + 1UL);
    struct task *task = &recording->tasks.items[index];
    task->pid = (int32_t)read_up_to(in, INT32_MAX);
    task->tid = (int32_t)read_up_to(in, INT32_MAX);
    task->parent_pid = (int32_t)read_up_to(in, INT32_MAX);
    task->start = cursor_varint(in);
    task->end = cursor_varint(in);
    task->name = string_pool_add(&recording->pool, cursor_string(in));
    uint64_t idle = cursor_left(in) ? cursor_varint(in) : 0;
    task->idle = MIN(idle, task->end - task->start);
}

static void read_summary(struct cursor *in, struct recording *recording)
{
    (void)in;
    recording->is_summary = true;
}

bool records_write_news(byte_vector *out, size_t size, const struct recording *recording,
                        struct records_progress *progress)
{
    const struct catalog *catalog = &recording->catalog;
    if (recording->is_summary && !progress->is_summary)
        end_record(out, begin_record(out, TAG_SUMMARY));
    progress->is_summary = recording->is_summary;
    if (progress->unit != recording->unit) {
        size_t start = begin_record(out, TAG_UNIT);
        PUT_NUMBERS(out, progress->unit = recording->unit);
        end_record(out, start);
    }
    while (progress->facts < recording->facts.count)
        write_fact(out, &recording->facts.items[progress->facts++]);
    while (progress->warnings < recording->warnings.count)
        write_warning(out, recording->warnings.items[progress->warnings++]);
    while (progress->modules < catalog->modules.count)
        write_module(out, &catalog->modules.items[progress->modules++]);
    while (progress->functions < catalog->functions.count && out->count < size)
        write_function(out, catalog, &catalog->functions.items[progress->functions++]);
    return progress->functions == catalog->functions.count;
}

const char *records_read(struct cursor in, struct recording *recording)
{
    static const struct {
        void (*read)(struct cursor *in, struct recording *recording);
        const char *fault;
    } tags[] = {
        [TAG_FACT] = {read_fact, "a fact is malformed"},
        [TAG_MODULE] = {read_module, "a module is malformed"},
        [TAG_FUNCTION] = {read_function, "a function is malformed"},
        [TAG_TASK] = {read_task, "a task is malformed"},
        [TAG_UNIT] = {read_unit, "its unit is unknown"},
        [TAG_WARNING] = {read_warning, "a warning is malformed"},
        [TAG_SUMMARY] = {read_summary},
    };
    while (cursor_left(&in)) {
        uint8_t tag = cursor_u8(&in);
        struct cursor record = cursor_take(&in, cursor_u32(&in));
        if (in.failed)
            return "a record runs past its chunk";
        if (tag >= COUNT_OF(tags) || !tags[tag].read)
            continue;
        tags[tag].read(&record, recording);
        if (record.failed)
            return tags[tag].fault;
    }
    return NULL;
}
