#include "model/combine.h"

#include <inttypes.h>

struct part {
    struct recording *recording;
    function_id *functions; // the whole's, by its own
    uint32_t first_task;
};

struct combination {
    struct reader reader;
    VECTOR(struct part) parts;
};

// ---- Calls ----

struct part_source {
    struct call_source source;
    struct call_source *inner;
    const struct part *part;
    struct recording *whole;
    VECTOR(function_id) stack; // by the part's ids
    struct call_buffer out;
};

static void translate_id(const struct part *part, const uint8_t *place)
{
    function_id id = 0;
    memcpy(&id, place, sizeof(id));
    if (id < part->recording->catalog.functions.count)
        memcpy((uint8_t *)place, &part->functions[id], sizeof(id));
}

// Notes may name functions too.
static void translate_notes(const struct part *part, function_id id, bool is_entry, struct cursor notes)
{
    for (struct cursor callers = notes_find(notes, NOTE_BACKTRACE); cursor_left(&callers) >= sizeof(function_id);)
        translate_id(part, cursor_take(&callers, sizeof(function_id)).at);
    const struct catalog *catalog = &part->recording->catalog;
    const struct function *function = catalog_function(catalog, id);
    struct cursor values = notes_find(notes, NOTE_VALUES);
    size_t first = function->first_type + (is_entry ? 0 : function->argument_count);
    for (size_t i = first; i < first + (is_entry ? function->argument_count : function->has_result); i++) {
        struct value value = value_read(&values, &catalog->types.items[i]);
        if (catalog->types.items[i].format == VALUE_POINTER && value.number - VALUE_NAMES_FUNCTION < FUNCTION_LIMIT)
            translate_id(part, value.bytes.at);
    }
}

static void translate(struct part_source *self, struct call_batch batch)
{
    const struct part *part = self->part;
    call_buffer_clear(&self->out);
    vector_append(&self->out.events, batch.events, batch.count);
    vector_each (event, &self->out.events) {
        bool is_entry = call_is_entry(event->code);
        function_id id =
            is_entry ? *vector_push(&self->stack, call_function(event->code)) : self->stack.items[--self->stack.count];
        if (is_entry)
            event->code = call_code(call_kind(event->code), part->functions[id]);
        if (UNLIKELY(event->note)) {
            event->note = notes_copy(&self->out.notes, notes_of(batch.notes, event->note));
            translate_notes(part, id, is_entry, notes_of(self->out.notes.items, event->note));
        }
    }
}

static void take_warnings(struct recording *whole, struct recording *part)
{
    vector_each (warning, &part->warnings)
        recording_warn(whole, "%s: %s", part->path, *warning);
    part->warnings.count = 0;
}

static struct error *read_part(struct call_source *source, struct call_batch *out)
{
    struct part_source *self = (struct part_source *)source;
    TRY(self->inner->read(self->inner, out));
    translate(self, *out);
    *out = call_buffer_batch(&self->out, self->part->first_task + out->task);
    return NULL;
}

static void destroy_part_source(struct call_source *source)
{
    struct part_source *self = (struct part_source *)source;
    call_source_destroy(self->inner);
    take_warnings(self->whole, self->part->recording);
    vector_fini(&self->stack);
    call_buffer_fini(&self->out);
    free(self);
}

static struct error *open_calls(struct recording *whole, uint32_t task, struct call_source **out)
{
    const struct combination *combination = (const struct combination *)whole->reader;
    const struct part *part = &combination->parts.items[vector_count_up_to(&combination->parts, first_task, task) - 1];
    struct call_source *inner = NULL;
    TRY(part->recording->reader->open_calls(part->recording, task - part->first_task, &inner));
    struct part_source *self = NEW(struct part_source);
    *self = (struct part_source){{read_part, destroy_part_source}, inner, part, whole};
    *out = &self->source;
    return NULL;
}

static void destroy(struct reader *reader)
{
    struct combination *combination = (struct combination *)reader;
    vector_each (part, &combination->parts) {
        recording_destroy(part->recording);
        free(part->functions);
    }
    vector_fini(&combination->parts);
    free(combination);
}

// ---- The catalog ----

// What makes two functions the same. Not the address, which another build of the program changes.
static char *identity_of(const struct catalog *catalog, function_id id)
{
    const struct function *function = catalog_function(catalog, id);
    char *text = memory_format("%s\n%s\n%d %d %d %d", function->symbol, catalog_module_name(catalog, id),
                               function->is_library_call, function->number, function->omission, function->has_result);
    for (size_t i = 0; i < function->argument_count + (size_t)function->has_result; i++) {
        const struct value_type *type = &catalog->types.items[function->first_type + i];
        SCOPED(memory) char *before = text;
        text = memory_format("%s\n%d %d %d %s", before, type->format, type->size, type->number, type->detail);
    }
    return text;
}

struct identities {
    struct interner modules, functions; // their ids are those of the whole's catalog
};

static void identities_fini(struct identities *identities)
{
    interner_fini(&identities->modules);
    interner_fini(&identities->functions);
}
SCOPE_FINISHES(identities)

static uint32_t add_module(struct catalog *whole, struct identities *identities, const struct module *module)
{
    SCOPED(memory) char *identity = memory_format("%s\n%s\n%" PRIx64, module->path, module->build_id, module->stamp);
    uint32_t index = interner_add(&identities->modules, identity);
    if (index == whole->modules.count)
        catalog_add_module(whole, *module);
    return index;
}

static void add_functions(struct catalog *whole, struct identities *identities, struct part *part)
{
    const struct catalog *own = &part->recording->catalog;
    SCOPED(interner) struct interner seen = {0};
    SCOPED(map) struct map repeats = {0};
    part->functions = NEW_ARRAY(function_id, own->functions.count);
    for (function_id id = 0; id < own->functions.count; id++) {
        // Static functions may share all that with another, and are then told apart by their order.
        SCOPED(memory) char *shared = identity_of(own, id);
        SCOPED(memory)
        char *identity = memory_format("%s\n%zu", shared, (size_t)(*map_put(&repeats, interner_add(&seen, shared)))++);
        part->functions[id] = interner_add(&identities->functions, identity);
        if (part->functions[id] < whole->functions.count)
            continue;
        struct function function = *catalog_function(own, id);
        function.module = add_module(whole, identities, &own->modules.items[function.module]);
        function.name = NULL;
        catalog_add_function(whole, function);
        if (function.argument_count || function.has_result)
            catalog_set_types(whole, part->functions[id], own->types.items + function.first_type,
                              function.argument_count, function.has_result);
    }
}

static struct error *agree_on_unit(struct recording *whole, struct combination *combination)
{
    const struct recording *first = combination->parts.items->recording;
    bool differ = false;
    vector_each (part, &combination->parts)
        differ |= part->recording->unit != first->unit || part->recording->frequency != first->frequency;
    vector_each (part, &combination->parts) {
        if (differ)
            recording_count_nanoseconds(part->recording);
        if (differ && part->recording->unit != UNIT_NANOSECONDS)
            return error_new("%s: its clock has no known frequency, so its times do not add to the others'",
                             part->recording->path);
    }
    whole->unit = first->unit;
    whole->frequency = whole->unit == UNIT_PLAIN ? first->frequency : 0;
    return NULL;
}

struct error *recording_combine(recording_vector *parts, struct recording **out)
{
    SCOPED(memory) char *path = memory_format("the %zu inputs", parts->count);
    SCOPED(recording) struct recording *whole = recording_create(path);
    struct combination *combination = NEW(struct combination);
    combination->reader = (struct reader){.open_calls = open_calls, .destroy = destroy};
    whole->reader = &combination->reader;
    whole->catalog.demangling = parts->items[0]->catalog.demangling;
    whole->jobs = parts->items[0]->jobs;
    whole->is_summary = parts->items[0]->is_summary;
    vector_each (recording, parts)
        vector_push(&combination->parts, (struct part){*recording});
    parts->count = 0;
    TRY(agree_on_unit(whole, combination));
    SCOPED(identities) struct identities identities = {0};
    whole->has_cpus = true;
    vector_each (part, &combination->parts) {
        struct recording *own = part->recording;
        if (!own->reader->open_calls)
            return error_new("%s: it holds no calls, so it cannot be merged with other inputs", own->path);
        if (own->is_summary != whole->is_summary)
            return error_new("%s: a summary merges only with other summaries", own->path);
        part->first_task = (uint32_t)whole->tasks.count;
        vector_append(&whole->tasks, own->tasks.items, own->tasks.count);
        recording_add_fact(whole, FACT_SYSTEM, "input", own->path);
        vector_append(&whole->facts, own->facts.items, own->facts.count);
        take_warnings(whole, own);
        whole->has_cpus &= own->has_cpus;
        whole->lacks_names |= own->lacks_names;
        add_functions(&whole->catalog, &identities, part);
    }
    if (whole->catalog.functions.count >= FUNCTION_LIMIT)
        return error_new("%s have more than the %d functions that calltrie can tell apart", path, FUNCTION_LIMIT - 1);
    *out = MOVE(whole);
    return NULL;
}
