#include "model/catalog.h"

#include "base/text.h"

#include <pthread.h>

const char *omission_text(enum omission omission)
{
    static const char *const texts[OMISSION_COUNT] = {
        [OMITTED_NOT] = "traced",
        [OMITTED_BY_OPTIONS] = "left out by the options of the recording",
        [OMITTED_NOT_INSTRUMENTED] = "not instrumented, unlike others in its file (-P selects it)",
        [OMITTED_NO_ENTRY] = "not entered by a call: a part of another function, or an entry point",
        [OMITTED_NO_FRAME_INFORMATION] = "has no call-frame information",
        [OMITTED_FOREIGN] = "part of a sanitizer or of a runtime with calling rules of its own",
        [OMITTED_TOO_SMALL] = "too short to hold a jump",
        [OMITTED_BRANCH_TARGET] = "a branch lands in its first bytes",
        [OMITTED_IMMOVABLE] = "its first instructions cannot be moved",
        [OMITTED_READS_RETURN_ADDRESS] = "changes its own return address or stack",
    };
    return texts[omission];
}

static const char *share(struct catalog *catalog, const char *text)
{
    if (!text || !*text)
        return "";
    uint32_t id = interner_add(&catalog->shared, text);
    return catalog->shared.strings.items[id];
}

uint32_t catalog_add_module(struct catalog *catalog, struct module module)
{
    module.path = share(catalog, module.path);
    module.build_id = share(catalog, module.build_id);
    vector_push(&catalog->modules, module);
    return (uint32_t)catalog->modules.count - 1;
}

function_id catalog_add_function(struct catalog *catalog, struct function function)
{
    function.symbol = string_pool_add(&catalog->pool, function.symbol);
    function.library = share(catalog, function.library);
    function.file = share(catalog, function.file);
    vector_push(&catalog->functions, function);
    return (function_id)catalog->functions.count - 1;
}

void catalog_set_types(struct catalog *catalog, function_id id, const struct value_type *types, size_t argument_count,
                       bool has_result)
{
    struct function *function = catalog_function(catalog, id);
    function->first_type = (uint32_t)catalog->types.count;
    function->argument_count = (uint8_t)argument_count;
    function->has_result = has_result;
    for (size_t i = 0; i < argument_count + has_result; i++)
        vector_push(&catalog->types, types[i])->detail = share(catalog, types[i].detail);
}

void catalog_fini(struct catalog *catalog)
{
    vector_fini(&catalog->modules);
    vector_fini(&catalog->functions);
    vector_fini(&catalog->types);
    string_pool_fini(&catalog->pool);
    interner_fini(&catalog->shared);
}

static const char *make_name(struct catalog *catalog, struct function *function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    SCOPED(memory) char *readable = demangle(function->symbol, catalog->demangling);
    const char *name = readable ? readable : function->symbol;
    SCOPED(memory) char *escaped = text_is_printable(name) ? NULL : text_printable(name);
    name = escaped ? escaped : name;
    pthread_mutex_lock(&lock);
    if (!function->name)
        __atomic_store_n(&function->name, name == function->symbol ? name : string_pool_add(&catalog->pool, name),
                         __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return function->name;
}

const char *catalog_name(struct catalog *catalog, function_id id)
{
    const char *name = __atomic_load_n(&catalog_function(catalog, id)->name, __ATOMIC_ACQUIRE);
    return name ? name : make_name(catalog, catalog_function(catalog, id));
}

const char *catalog_module_name(const struct catalog *catalog, function_id id)
{
    const struct function *function = catalog_function(catalog, id);
    return *function->library ? function->library : basename(catalog->modules.items[function->module].path);
}

void catalog_set_source(struct catalog *catalog, function_id id, struct debug_info *info)
{
    struct function *function = catalog_function(catalog, id);
    if (function->is_library_call)
        return;
    struct source_place place = debug_info_definition(info, function->address);
    function->file = share(catalog, place.file);
    function->line = place.line;
    function->column = place.column;
}

static struct error *find_module_sources(struct catalog *catalog, uint32_t index)
{
    const struct module *module = &catalog->modules.items[index];
    struct elf_file *file = NULL;
    TRY(elf_file_open(module->path, &file));
    SCOPED(binary) struct binary *binary = binary_create(file);
    if (module->stamp && module->stamp != elf_file_stamp(file))
        return error_new("%s: it has changed since it was recorded", module->path);
    if (!module->stamp && (!*module->build_id || strcmp(module->build_id, file->build_id) != 0))
        return error_new("%s: its build id does not show it to be the file that was recorded", module->path);
    struct debug_info *info = binary_debug_info(binary);
    if (!info)
        return error_new("%s: it has no DWARF; build it with -g", module->path);
    for (function_id id = 0; id < catalog->functions.count; id++)
        if (catalog_function(catalog, id)->module == index)
            catalog_set_source(catalog, id, info);
    return NULL;
}

void catalog_find_sources(struct catalog *catalog, const struct notices *notices)
{
    vector_each (function, &catalog->functions) {
        struct module *module = &catalog->modules.items[function->module];
        if (module->has_sources || function->is_library_call || function->omission)
            continue;
        module->has_sources = true;
        SCOPED(error) struct error *error = find_module_sources(catalog, function->module);
        if (error)
            notices_say(notices, "no source lines for %s", error_text(error));
    }
}
