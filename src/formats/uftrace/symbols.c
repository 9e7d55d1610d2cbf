// From addresses to functions, by the .sym and .dbg file that the folder has for each module.
#include "base/text.h"
#include "formats/uftrace/records.h"

#include <glob.h>
#include <inttypes.h>

uint32_t uftrace_add_module(struct uftrace_folder *folder, const char *path, const char *build_id)
{
    uint32_t id = interner_add(&folder->module_paths, path);
    if (id == folder->modules.count)
        vector_push(&folder->modules, (struct uftrace_module){folder->module_paths.strings.items[id],
                                                              string_pool_add(&folder->recording->pool, build_id)});
    return id;
}

void uftrace_module_fini(struct uftrace_module *module)
{
    vector_each (symbol, &module->symbols)
        if (symbol->layouts) {
            vector_fini(&symbol->layouts->values);
            free(symbol->layouts);
        }
    vector_fini(&module->symbols);
    vector_fini(&module->debug_entries);
    uftrace_enums_fini(&module->enums);
    free(module->symbol_text);
    free(module->debug_text);
}

// ---- Reading a module's files ----

static bool is_of_other_path(const char *text, const char *path)
{
    static const char key[] = "# path name: ";
    const char *own = memmem(text, strnlen(text, 256), key, strlen(key));
    return own && !(text_starts_with(own + strlen(key), path) && strchr("\r\n", own[strlen(key) + strlen(path)]));
}

// Where two modules have one file name, the later one's files have a dash and four characters added to it.
static struct error *read_module_file(const struct uftrace_folder *folder, const char *path, const char *ending,
                                      char **text)
{
    SCOPED(memory) char *usual = memory_format("%s.%s", basename(path), ending);
    TRY(uftrace_read_file(folder, usual, true, text, NULL));
    if (!is_of_other_path(*text, path))
        return NULL;
    SCOPED(memory) char *pattern = memory_format("%s/%s-????.%s", folder->recording->path, basename(path), ending);
    glob_t others = {0};
    glob(pattern, 0, NULL, &others);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < others.gl_pathc; i++) {
        SCOPED(memory) char *other = NULL;
        error = uftrace_read_file(folder, basename(others.gl_pathv[i]), false, &other, NULL);
        if (!error && !is_of_other_path(other, path)) {
            free(*text);
            *text = MOVE(other);
        }
    }
    globfree(&others);
    return error;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct uftrace_symbol *a = left, *b = right;
    return a->address != b->address               ? COMPARE(a->address, b->address)
           : (a->type == '?') != (b->type == '?') ? (a->type == '?' ? -1 : 1)
                                                  : COMPARE(b->name, a->name);
}

// A line is an address, in newer folders a size, a letter and a name. The letter ? ends the symbol before it.
static void parse_symbols(struct uftrace_module *module)
{
    for (char *rest = module->symbol_text, *line; (line = uftrace_next_line(&rest));) {
        if (text_starts_with(line, "# build-id: ") && !*module->build_id)
            module->build_id = line + strlen("# build-id: ");
        char *at = NULL;
        struct uftrace_symbol symbol = {strtoull(line, &at, 16)};
        if (at > line && *at == ' ' && strcspn(at + 1, " ") > 1)
            symbol.size = (uint32_t)strtoul(at, &at, 16);
        if (at == line || strnlen(at, 4) < 4 || at[0] != ' ' || at[2] != ' ')
            continue;
        symbol.type = at[1];
        symbol.name = at + 3;
        vector_push(&module->symbols, symbol);
    }
    vector_sort(&module->symbols, compare_symbols);
    vector_each (symbol, &module->symbols)
        if (!symbol->size && symbol < vector_last(&module->symbols))
            symbol->size = (uint32_t)MIN(symbol[1].address - symbol->address, UINT32_MAX);
}

// NULL unless the address is in code.
static struct uftrace_symbol *find_symbol(const struct uftrace_module *module, uint64_t address)
{
    size_t after = vector_count_up_to(&module->symbols, address, address);
    struct uftrace_symbol *symbol = after ? &module->symbols.items[after - 1] : NULL;
    return symbol && strchr("TtwWP", symbol->type) && address - symbol->address < MAX(symbol->size, 1) ? symbol : NULL;
}

// After a line "F: ADDRESS NAME", L has the function's source line, A its arguments and R its return value.
static void parse_debug_entries(struct uftrace_module *module)
{
    for (char *rest = module->debug_text, *line; (line = uftrace_next_line(&rest));) {
        struct uftrace_debug_entry *entry = module->debug_entries.count ? vector_last(&module->debug_entries) : NULL;
        if (!*line || !text_starts_with(line + 1, ": "))
            continue;
        char *value = line + strlen("F: ");
        if (*line == 'E')
            uftrace_enums_add(&module->enums, value);
        else if (*line == 'F')
            vector_push(&module->debug_entries, (struct uftrace_debug_entry){strtoull(value, NULL, 16)});
        else if (entry && (*line == 'A' || *line == 'R'))
            *(*line == 'A' ? &entry->arguments : &entry->result) = value;
        else if (entry && *line == 'L') {
            entry->line = (uint32_t)strtoul(value, &value, 10);
            entry->file = value + (*value == ' ');
        }
    }
    vector_each (entry, &module->debug_entries) {
        struct uftrace_symbol *symbol = find_symbol(module, entry->address);
        if (symbol && symbol->address == entry->address)
            symbol->debug = entry;
    }
}

static struct error *load(const struct uftrace_folder *folder, struct uftrace_module *module)
{
    if (module->is_loaded)
        return NULL;
    SCOPED(memory) char *symbol_text = NULL;
    SCOPED(memory) char *debug_text = NULL;
    TRY(read_module_file(folder, module->path, "sym", &symbol_text));
    TRY(read_module_file(folder, module->path, "dbg", &debug_text));
    module->is_loaded = true;
    module->symbol_text = MOVE(symbol_text);
    module->debug_text = MOVE(debug_text);
    parse_symbols(module);
    parse_debug_entries(module);
    return NULL;
}

// ---- Functions ----

struct place {
    struct uftrace_module *module;
    struct uftrace_symbol *symbol; // NULL if there is none
    uint64_t base;                 // what the module's symbols count from
};

// The end of a library that dlopen loaded is not known, so the search goes on past one that has no such symbol.
static struct error *find_place(struct uftrace_folder *folder, const struct uftrace_epoch *epoch, uint64_t address,
                                struct place *out)
{
    for (*out = (struct place){0}; epoch; epoch = epoch->before)
        vector_each (mapping, &epoch->mappings) {
            if (address < mapping->start || address >= mapping->end)
                continue;
            struct uftrace_module *module = &folder->modules.items[mapping->module];
            uint64_t base = folder->has_relative_symbols || !module->is_executable ? mapping->start : 0;
            TRY(load(folder, module));
            struct uftrace_symbol *symbol = find_symbol(module, address - base);
            if (symbol) {
                *out = (struct place){module, symbol, base};
                return NULL;
            }
        }
    return NULL;
}

// A program that is not position-independent lies low, at the addresses that its file has.
static uint64_t bias_of(const struct place *place)
{
    enum { FIXED_LIMIT = 0x20000000 };
    return place->module->is_executable && place->base < FIXED_LIMIT ? 0 : place->base;
}

static uint32_t catalog_module_of(struct catalog *catalog, const struct place *place)
{
    struct uftrace_module *module = place->module;
    if (!module->index)
        module->index = 1 + catalog_add_module(catalog, (struct module){.path = module->path,
                                                                        .build_id = module->build_id,
                                                                        .bias = bias_of(place),
                                                                        .is_executable = module->is_executable});
    return module->index - 1;
}

static const struct uftrace_layouts no_layouts;

static void measure_layouts(struct uftrace_layouts *layouts, bool is_exit)
{
    size_t size = 0;
    bool is_plain = true;
    for (struct uftrace_list list = uftrace_layouts_of(layouts, is_exit); list.at < list.end; list.at++) {
        if (value_is_string(&list.at->type) || (list.at->type.format == VALUE_POINTER && size % sizeof(uint64_t)))
            return;
        size_t filled = (list.at->stored_size + 3UL) / 4 * 4;
        is_plain &= filled == list.at->type.size;
        size += filled;
    }
    if (size > INT8_MAX)
        return;
    layouts->words[is_exit] = (uint8_t)((size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
    layouts->plain_sizes[is_exit] = is_plain ? (uint8_t)size : 0;
}

static const struct uftrace_layouts *layouts_at(struct uftrace_folder *folder, const struct place *place)
{
    struct uftrace_symbol *symbol = place->symbol;
    if (!symbol || symbol->layouts)
        return symbol ? symbol->layouts : &no_layouts;
    struct uftrace_subject subject = {symbol->name,
                                      basename(place->module->path),
                                      symbol->type == 'P',
                                      symbol->debug ? symbol->debug->arguments : NULL,
                                      symbol->debug ? symbol->debug->result : NULL,
                                      &place->module->enums};
    symbol->layouts = NEW(struct uftrace_layouts);
    uftrace_specs_apply(&folder->specs, &subject, &folder->recording->pool, symbol->layouts);
    measure_layouts(symbol->layouts, false);
    measure_layouts(symbol->layouts, true);
    return symbol->layouts;
}

struct error *uftrace_find_layouts(struct uftrace_folder *folder, const struct uftrace_epoch *epoch, uint64_t address,
                                   const struct uftrace_layouts **out)
{
    struct place place;
    TRY(find_place(folder, epoch, address, &place));
    *out = layouts_at(folder, &place);
    return NULL;
}

static void add_types(struct uftrace_folder *folder, const struct uftrace_layouts *layouts, function_id id)
{
    struct value_type types[ARGUMENT_LIMIT + 1];
    for (size_t i = 0; i < layouts->values.count; i++)
        types[i] = layouts->values.items[i].type;
    catalog_set_types(&folder->recording->catalog, id, types, layouts->argument_count,
                      layouts->values.count > layouts->argument_count);
    vector_push(&folder->layouts, layouts);
}

static function_id function_at(struct uftrace_folder *folder, const struct place *place)
{
    struct catalog *catalog = &folder->recording->catalog;
    struct uftrace_symbol *symbol = place->symbol;
    if (symbol->function)
        return symbol->function - 1;
    struct function function = {.symbol = symbol->name,
                                .file = symbol->debug ? symbol->debug->file : NULL,
                                .line = symbol->debug ? symbol->debug->line : 0,
                                .address = symbol->address + place->base - bias_of(place),
                                .size = symbol->size,
                                .module = catalog_module_of(catalog, place),
                                .is_library_call = symbol->type == 'P'};
    catalog->modules.items[function.module].has_sources |= function.file != NULL;
    symbol->function = catalog_add_function(catalog, function) + 1;
    add_types(folder, layouts_at(folder, place), symbol->function - 1);
    return symbol->function - 1;
}

static function_id nameless_function(struct uftrace_folder *folder, uint64_t address)
{
    struct catalog *catalog = &folder->recording->catalog;
    uint64_t known = map_get(&folder->nameless, address);
    if (known)
        return (function_id)known - 1;
    uint32_t module = uftrace_add_module(folder, "[unknown]", "");
    module = catalog_module_of(catalog, &(struct place){&folder->modules.items[module]});
    catalog->modules.items[module].has_sources = true;
    SCOPED(memory) char *name = memory_format("<%" PRIx64 ">", address);
    function_id id = catalog_add_function(catalog, (struct function){name, .address = address, .module = module});
    vector_push(&folder->layouts, &no_layouts);
    *map_put(&folder->nameless, address) = id + 1UL;
    return id;
}

static union uftrace_known describe(const struct uftrace_folder *folder, function_id function)
{
    static const char *const forking[] = {"fork", "vfork", "daemon", "forkpty", "_Fork"};
    union uftrace_known known = {0};
    known.function = function + 1;
    known.forks = text_in(catalog_function(&folder->recording->catalog, function)->symbol, forking, COUNT_OF(forking));
    memcpy(known.words, folder->layouts.items[function]->words, sizeof(known.words));
    return known;
}

struct error *uftrace_learn(struct uftrace_folder *folder, struct uftrace_epoch *epoch, uint64_t key)
{
    if (address_map_get(&epoch->functions, key))
        return NULL;
    uint64_t address = key & ~UFTRACE_POINTEE;
    struct place place;
    TRY(find_place(folder, epoch, address, &place));
    if ((key & UFTRACE_POINTEE) && (!place.symbol || place.base + place.symbol->address != address))
        return NULL;
    function_id function = place.symbol ? function_at(folder, &place) : nameless_function(folder, address);
    if (function >= FUNCTION_LIMIT - 1)
        return error_new("%s: it has more functions than calltrie can tell apart", folder->recording->path);
    address_map_set(&epoch->functions, key, describe(folder, function).bits);
    return NULL;
}
