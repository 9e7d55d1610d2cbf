#include "trace/image.h"

#include <inttypes.h>

struct image *image_create(struct planner *planner, const struct image *parent)
{
    struct image *image = NEW(struct image);
    image->planner = planner;
    if (parent) {
        vector_append(&image->placements, parent->placements.items, parent->placements.count);
        coroutines_copy(&image->coroutines, &parent->coroutines);
    }
    return image;
}

void image_destroy(struct image *image)
{
    vector_fini(&image->placements);
    coroutines_fini(&image->coroutines);
    address_space_fini(&image->space);
    vector_fini(&image->mappings);
    running_maps_fini(&image->maps);
    free(image);
}

// NULL if nothing is mapped there.
static const char *mapped_name(struct image *image, int32_t tid, uint64_t address)
{
    if (!image->maps.text) {
        image->maps = running_maps_of(tid);
        for (struct running_mapping mapping; running_maps_next(&image->maps, &mapping);)
            vector_push(&image->mappings, mapping);
    }
    vector_each (mapping, &image->mappings)
        if (address - mapping->start < mapping->size)
            return mapping->path;
    return NULL;
}

static bool overlaps(const struct placement *a, const struct placement *b)
{
    return a->bias + a->file->plan.module_start < b->bias + b->file->plan.module_end &&
           b->bias + b->file->plan.module_start < a->bias + a->file->plan.module_end;
}

static void forget_replaced(struct image *image, const struct placement *fresh)
{
    size_t kept = 0;
    vector_each (placement, &image->placements)
        if (placement->dynamic != fresh->dynamic && !(fresh->file && overlaps(placement, fresh)))
            image->placements.items[kept++] = *placement;
    image->placements.count = kept;
}

void image_add_module(struct image *image, int32_t tid, const struct module_place *place)
{
    const char *path = mapped_name(image, tid, place->dynamic);
    struct placement placement = {place->bias, place->dynamic};
    SCOPED(error)
    struct error *error = !path                            ? error_new("/proc/%d/maps cannot be read", tid)
                          : *path == '/' && path[1] != '/' ? planner_open(image->planner, path, place, &placement.file)
                                                           : NULL;
    if (error)
        planner_warn(image->planner, "a file of the program is not traced: %s", error_text(error));
    forget_replaced(image, &placement);
    if (placement.file)
        vector_push(&image->placements, placement);
}

void image_plan_all(struct image *image)
{
    SCOPED(vector) VECTOR(struct traced_file *) files = {0};
    vector_each (placement, &image->placements)
        vector_push(&files, placement->file);
    planner_plan(image->planner, files.items, files.count);
}

struct plan image_plan(struct image *image, const struct module_place *place)
{
    if (image->maps.text)
        image_plan_all(image);
    address_space_fini(&image->space);
    image->mappings.count = 0;
    free(MOVE(image->maps.text));
    vector_each (placement, &image->placements)
        if (placement->dynamic == place->dynamic)
            return placement->file->plan;
    return (struct plan){.segment = -1};
}

const struct placement *image_placement_at(const struct image *image, uint64_t address)
{
    vector_each (placement, &image->placements)
        if (address - placement->bias >= placement->file->plan.code_start &&
            address - placement->bias < placement->file->plan.code_end)
            return placement;
    return NULL;
}

void image_frames_of(const struct image *image, const struct level *levels, size_t count, frame_vector *out)
{
    out->count = 0;
    for (size_t i = count; i-- > 0;) {
        const struct placement *placement = image_placement_at(image, levels[i].place);
        struct frame frame = {.stack = levels[i].return_slot, .kind = FRAME_OPEN};
        if (placement && frame.stack &&
            planner_traced_function_at(image->planner, placement->file, levels[i].place - placement->bias,
                                       &frame.function))
            vector_push(out, frame);
    }
}

bool image_function_holds(const struct image *image, function_id id, uint64_t address)
{
    const struct placement *placement = image_placement_at(image, address);
    const struct function *function = catalog_function(&image->planner->recording->catalog, id);
    return placement && placement->file->module == function->module && !function->is_library_call &&
           address - placement->bias - function->address < function->size;
}

// `bytes` are those of a value.
static void name_pointer(struct image *image, struct value_type type, uint8_t *bytes)
{
    uint64_t address = 0;
    function_id id = 0;
    if (type.format != VALUE_POINTER || type.size != sizeof(address))
        return;
    memcpy(&address, bytes, sizeof(address));
    const struct placement *placement = image_placement_at(image, address);
    if (placement && planner_find_function(image->planner, placement->file, address - placement->bias, &id))
        memcpy(bytes, &(uint64_t){VALUE_NAMES_FUNCTION | id}, sizeof(address));
}

static void name_pointers(struct image *image, function_id id, uint8_t *values, size_t size)
{
    const struct catalog *catalog = &image->planner->recording->catalog;
    struct cursor in = cursor_over(values, size);
    for (size_t i = 0; i < catalog_function(catalog, id)->argument_count; i++) {
        struct value_type type = catalog->types.items[catalog_function(catalog, id)->first_type + i];
        struct value value = value_read(&in, &type);
        if (!in.failed)
            name_pointer(image, type, values + (value.bytes.at - values));
    }
}

static uint32_t note_callsite(const struct image *image, uint64_t return_address, byte_vector *store, uint32_t note)
{
    const struct placement *placement = image_placement_at(image, return_address);
    if (!placement)
        return note;
    uint64_t address = return_address - 1 - placement->bias;
    struct debug_info *info = binary_debug_info(placement->file->binary);
    struct source_place place = info ? debug_info_line(info, address) : (struct source_place){0};
    SCOPED(memory)
    char *text =
        place.file ? memory_format("%s:%u", place.file, place.line)
                   : memory_format("%s+%#" PRIx64, placement->file->name, address - placement->file->plan.module_start);
    return notes_add(store, note, NOTE_CALLSITE, text, strlen(text));
}

uint32_t image_entry_note(struct image *image, function_id id, struct cursor *data, bool is_tail_call,
                          byte_vector *store)
{
    uint8_t traits = image->planner->traits.items[id].flags;
    if (LIKELY(!(traits & (TRAIT_HAS_CALLSITE | TRAIT_HAS_POINTERS))))
        return notes_add(store, 0, NOTE_VALUES, data->at, cursor_left(data));
    size_t trailer = traits & TRAIT_HAS_CALLSITE ? sizeof(uint64_t) : 0;
    struct cursor values = cursor_take(data, cursor_left(data) - trailer);
    size_t size = cursor_left(&values);
    uint32_t note = size ? notes_add(store, 0, NOTE_VALUES, values.at, size) : 0;
    if (size && (traits & TRAIT_HAS_POINTERS))
        name_pointers(image, id, store->items + store->count - size, size);
    // A jump leaves no trace of where it came from.
    return trailer && !is_tail_call ? note_callsite(image, cursor_u64(data), store, note) : note;
}

uint32_t image_exit_note(struct image *image, function_id id, struct cursor data, byte_vector *store)
{
    uint8_t bytes[1 + sizeof(uint64_t)] = {STRING_UNREADABLE}, wanted = image->planner->traits.items[id].result_parts;
    data.end = MAX(data.end, data.at + RESULT_SIZE); // the padding has the rest
    cursor_read(&data, bytes + 1, sizeof(uint64_t));
    uint8_t parts = cursor_u8(&data);
    if (!(parts & wanted))
        return 0;
    if (parts == wanted && parts > RESULT_VECTOR)
        return notes_add(store, 0, NOTE_VALUES, data.at, cursor_left(&data));
    const struct catalog *catalog = &image->planner->recording->catalog;
    const struct function *function = catalog_function(catalog, id);
    struct value_type type = catalog->types.items[function->first_type + function->argument_count];
    name_pointer(image, type, bytes + 1);
    return value_is_string(&type) ? notes_add(store, 0, NOTE_VALUES, bytes, sizeof(bytes))
                                  : notes_add(store, 0, NOTE_VALUES, bytes + 1, MIN(type.size, sizeof(uint64_t)));
}
