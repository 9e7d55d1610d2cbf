#include "model/places.h"

#include "base/growth.h"
#include "symbols/inlines.h"

struct dso_places {
    struct map by_address;
    struct map functions; // from where a name lies in memory to a function, plus one
    struct map wholes;    // the same, to the places that stand for all of the function
    struct inlines inlines;
    uint32_t module;
    bool has_module;
};

// An address that is being turned into places.
struct site {
    const struct dso *dso;
    struct dso_places *known;
    struct place place;
    struct debug_info *info; // NULL unless it is wanted and there
    uint64_t in_elf;
};

struct places *places_create(struct samples *samples, struct dsos *dsos, bool inlines)
{
    struct places *places = NEW(struct places);
    places->samples = samples;
    places->dsos = dsos;
    places->inlines = inlines;
    return places;
}

void places_destroy(struct places *places)
{
    if (!places)
        return;
    vector_each (known, &places->by_dso) {
        map_fini(&known->by_address);
        map_fini(&known->functions);
        map_fini(&known->wholes);
        inlines_fini(&known->inlines);
    }
    vector_fini(&places->by_dso);
    map_fini(&places->unmapped);
    free(places);
}

// Android names a JIT's code after the part of its cache that holds it.
static const char *shown_path(const char *path)
{
    return strstr(path, "_jit_app_cache:")      ? "[JIT app cache]"
           : strstr(path, "_jit_zygote_cache:") ? "[JIT zygote cache]"
                                                : path;
}

static struct dso_places *known_of(struct places *places, const struct dso *dso)
{
    vector_extend(&places->by_dso, dso->id + 1);
    struct dso_places *known = &places->by_dso.items[dso->id];
    if (!known->has_module)
        known->module = samples_module(places->samples, shown_path(dso->path), dso->build_id);
    known->has_module = true;
    known->inlines.wants_sites = places->samples->wants_lines;
    return known;
}

static void cut_version(char *name)
{
    char *at = name[0] ? strchr(name + 1, '@') : NULL;
    if (at && strcmp(at, "@plt") != 0 && !strchr(name, ' '))
        *at = '\0';
}

// `function` is for a new one.
static function_id function_of(struct places *places, struct site *site, struct function function)
{
    uint64_t *id = map_put(&site->known->functions, (uintptr_t)function.symbol);
    if (!*id) {
        SCOPED(memory) char *name = dso_copy_name(site->dso, function.symbol);
        cut_version(name);
        function.symbol = name;
        function.module = site->known->module;
        *id = catalog_add_function(&places->samples->recording->catalog, function) + 1;
    }
    return (function_id)*id - 1;
}

// Leaves the site's place with the line of the outermost call.
static void add_inlined(struct places *places, struct site *site, uint64_t start)
{
    struct inlines *inlines = &site->known->inlines;
    uint32_t id = inlines_find(inlines, site->info, start, site->in_elf);
    for (uint32_t count = 1; id; id = inlines->calls.items[id].outer, count++) {
        const struct inlined_call *call = &inlines->calls.items[id];
        site->place.function = function_of(
            places, site, (struct function){.symbol = call->name, .file = site->place.file, .line = site->place.line});
        if (count < PLACE_COUNT_LIMIT)
            samples_add_place(places->samples, site->place);
        site->place.file = call->site.file;
        site->place.line = call->site.line;
    }
}

static void add_named(struct places *places, struct site *site, const struct symbol *symbol, uint64_t into)
{
    struct function function = {
        .symbol = symbol->name, .address = site->place.address - into, .size = (uint32_t)symbol->size};
    site->place.is_named = true;
    if (site->info && places->inlines)
        add_inlined(places, site, site->in_elf - into);
    if (site->info && places->samples->wants_lines && !map_get(&site->known->functions, (uintptr_t)symbol->name)) {
        struct source_place definition = debug_info_definition(site->info, site->in_elf - into);
        function.file = definition.file;
        function.line = definition.line;
    }
    site->place.function = function_of(places, site, function);
}

static void add_places(struct places *places, const struct mapping *mapping, uint64_t address, struct site *site)
{
    struct samples *samples = places->samples;
    if ((places->inlines || samples->wants_lines) && dsos_elf_address(places->dsos, mapping, address, &site->in_elf))
        site->info = binary_debug_info(mapping->dso->binary);
    if (site->info && samples->wants_lines) {
        struct source_place line = debug_info_line(site->info, site->in_elf);
        site->place.file = line.file;
        site->place.line = line.line;
    }
    uint64_t into = 0;
    const struct symbol *symbol = dsos_symbol(places->dsos, mapping, address, &into);
    bool is_module = mapping->dso->kind == DSO_MODULE;
    if (symbol) {
        add_named(places, site, symbol, into);
    } else {
        site->place.address = is_module ? address : site->place.address;
        site->place.function = samples_add_unnamed(
            samples, site->place.module, is_module ? KERNEL_DSO_PATH : mapping->dso->path, site->place.address);
    }
    samples_add_place(samples, site->place);
}

bool places_overflow(const struct places *places)
{
    const struct samples *samples = places->samples;
    return (samples->input_size && growth_is_excessive(samples_size(samples), samples->input_size)) ||
           samples->places.count >> (32 - PLACE_COUNT_BITS) ||
           samples->recording->catalog.functions.count >= FUNCTION_LIMIT - PLACE_COUNT_LIMIT;
}

// A place for each address would take several times the memory, and each sample would wait for that memory.
static uint64_t *whole_function(struct places *places, struct dso_places *known, const struct mapping *mapping,
                                uint64_t address)
{
    uint64_t into = 0;
    bool tells_apart = places->inlines || places->samples->wants_lines || places->samples->wants_addresses;
    const struct symbol *symbol = tells_apart ? NULL : dsos_symbol(places->dsos, mapping, address, &into);
    return symbol ? map_put(&known->wholes, (uintptr_t)symbol->name) : NULL;
}

uint32_t places_look_up(struct places *places, const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping || places_overflow(places))
        return 0;
    struct dso_places *known = known_of(places, mapping->dso);
    uint64_t *value = whole_function(places, known, mapping, address);
    if (value && *value)
        return (uint32_t)*value;
    uint64_t in_file = dsos_file_address(places->dsos, mapping, address);
    value = value ? value : map_put(&known->by_address, in_file);
    if (!*value) {
        size_t first = places->samples->places.count;
        add_places(places, mapping, address,
                   &(struct site){mapping->dso, known, .place = {.address = in_file, .module = known->module}});
        *value = first << PLACE_COUNT_BITS | (places->samples->places.count - first);
    }
    return (uint32_t)*value;
}

place_id places_unmapped(struct places *places, uint64_t address)
{
    uint64_t *id = map_put(&places->unmapped, places_overflow(places) ? 0 : address);
    if (!*id) {
        uint32_t module = samples_module(places->samples, "unknown", "");
        function_id function = samples_add_unnamed(places->samples, module, "unknown", address);
        *id = samples_add_place(places->samples, (struct place){address, .function = function, .module = module}) + 1;
    }
    return (place_id)*id - 1;
}
