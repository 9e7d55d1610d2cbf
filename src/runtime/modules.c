// The executable and libraries of this process, and what the recorder said about each.
#include "runtime/runtime.h"

#include <link.h>
#include <sys/shm.h>

enum { MODULE_LIMIT = 4096 };

struct module {
    uint64_t code_start, code_size; // the size is zero unless other threads may look at the rest
    const struct link_map *map;     // NULL once unloaded
    uint64_t bias, area;
    const struct edit *edits; // kept if they are to be undone
    struct plan plan;
};

static struct module modules[MODULE_LIMIT];
static size_t module_count;
static struct address_range executable;

static const struct module *module_at(uint64_t address)
{
    for (size_t i = 0, count = LOAD(module_count); i < count; i++) {
        uint64_t size = LOAD(modules[i].code_size);
        if (address - modules[i].code_start < size)
            return &modules[i];
    }
    return NULL;
}

// The recorder has checked that the index has the usual encodings: a count at 8, then pairs of 32-bit offsets.
static bool index_covers(const int32_t *index, uint64_t address)
{
    const int32_t(*rows)[2] = (const int32_t(*)[2])(index + 3);
    int64_t wanted = (int64_t)(address - (uint64_t)index);
    size_t low = 0, high = (uint32_t)index[2];
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (rows[middle][0] <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    // A description is its length, its CIE, and the start and size of its code, unless those two are wider.
    const int32_t *description = (const int32_t *)((const char *)index + rows[low - 1][1]);
    bool is_narrow = rows[low - 1][1] + 8 + description[2] == rows[low - 1][0] && description[3] > 0;
    return !is_narrow || wanted - rows[low - 1][0] < description[3];
}

bool modules_have_frame_information(uint64_t return_address)
{
    if (return_address - (uint64_t)hook_second_frame < (uint64_t)hook_append - (uint64_t)hook_second_frame)
        return true;
    const struct module *module = module_at(return_address);
    if (!module || module->plan.lacks_frame_information)
        return module;
    return module->plan.frame_index &&
           index_covers((const int32_t *)(module->bias + module->plan.frame_index), return_address - 1);
}

uint64_t modules_original_address(uint64_t address)
{
    for (const struct module *module = modules; module < modules + LOAD(module_count); module++) {
        if (!module->area || address - module->area >= module->plan.moved_offset)
            continue;
        const struct moved_instruction *moved =
            (const struct moved_instruction *)(module->area + module->plan.moved_offset);
        for (size_t i = 0; i < module->plan.moved_count && moved[i].in_area <= address - module->area; i++)
            if (moved[i].in_area == address - module->area)
                return module->code_start + moved[i].in_code;
    }
    return 0;
}

bool modules_hooked_function(uint64_t address, uint32_t *id)
{
    const struct module *module = module_at(address);
    if (!module || !module->area || !module->plan.hooked_capacity)
        return false;
    const struct hooked_function *table = (const struct hooked_function *)(module->area + module->plan.hooked_offset);
    uint32_t key = (uint32_t)(address - module->code_start) + 1, mask = module->plan.hooked_capacity - 1;
    uint32_t index = hooked_function_hash(key) & mask;
    while (table[index].address && table[index].address != key)
        index = (index + 1) & mask;
    *id = table[index].id;
    return table[index].address;
}

// An executable that names _r_debug has a stale copy of it.
static const struct r_debug *loader_state(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (const struct r_debug *)entry->d_un.d_ptr;
    return &_r_debug;
}

static bool is_known(const struct link_map *map)
{
    for (size_t i = 0; i < module_count; i++)
        if (modules[i].map == map)
            return true;
    return map->l_ld == _DYNAMIC;
}

static void drop_edits(struct module *module)
{
    if (module->edits)
        SYSCALL(shmdt, module->edits);
    module->edits = NULL;
}

static void forget_unloaded(const struct link_map *first)
{
    for (struct module *module = modules; module < modules + module_count; module++) {
        const struct link_map *map = first;
        while (map && map != module->map)
            map = map->l_next;
        if (!map) {
            STORE(module->code_size, 0);
            module->map = NULL;
            drop_edits(module);
        }
    }
}

// Thunks know a function by the address of its stub, so an area is never freed. A library that comes back to the same
// place gets its old one.
static struct module *place_for(const struct plan *plan, uint64_t bias)
{
    struct module *place = module_count < MODULE_LIMIT ? &modules[module_count] : NULL;
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (!module->map && module->area && module->plan.identity == plan->identity && module->bias == bias)
            return module;
        if (!module->map && (!module->area || !place))
            place = module;
    }
    if (place)
        place->area = 0;
    return place;
}

static struct module_place place_of(const struct link_map *map)
{
    return (struct module_place){.bias = map->l_addr, .dynamic = (uint64_t)map->l_ld, .is_executable = !map->l_prev};
}

static void add_module(const struct link_map *map)
{
    struct module_place place = place_of(map);
    union answer answer;
    if (!log_ask(MARK_ASK_PLAN, &place, sizeof(place), &answer))
        return;
    struct module *module = place_for(&answer.plan, place.bias);
    if (!module) {
        ADD(process.arena->modules_refused, 1);
        return;
    }
    copy_bytes(&module->plan, &answer.plan, sizeof(answer.plan));
    module->map = map;
    module->bias = place.bias;
    module->code_start = place.bias + answer.plan.code_start;
    if (place.is_executable) {
        process.unwinds_with_libunwind = answer.plan.unwinds_with_libunwind;
        extras_find_variables(&answer.plan, place.bias);
        executable = (struct address_range){place.bias + answer.plan.module_start,
                                            answer.plan.module_end - answer.plan.module_start};
    }
    module->edits = answer.plan.segment >= 0 ? attach_segment(answer.plan.segment, SHM_RDONLY) : NULL;
    module->area = module->edits ? patch_module(&answer.plan, module->edits, place.bias, module->area) : 0;
    if (answer.plan.segment >= 0 && !module->area)
        ADD(process.arena->modules_refused, 1);
    if (answer.plan.watches_memory && module->area && executable.size && !LOAD(process.arena->edits_refused))
        memory_start_watching(executable);
    if (process.session || !module->area)
        drop_edits(module);
    STORE(module->code_size, answer.plan.code_end - answer.plan.code_start);
    if (module == &modules[module_count])
        STORE(module_count, module_count + 1);
}

bool modules_are_changing(void)
{
    return loader_state()->r_state != RT_CONSISTENT;
}

void modules_restore(void)
{
    memory_stop_watching();
    forget_unloaded(loader_state()->r_map);
    for (const struct module *module = modules; module < modules + module_count; module++)
        if (module->edits)
            patch_undo(&module->plan, module->edits, module->bias, module->area);
    forget_unloaded(NULL);
}

void modules_update(void)
{
    const struct r_debug *loader = loader_state();
    // At start-up, constructors run after the loader has declared its state consistent.
    if (modules_are_changing() && module_count)
        return;
    forget_unloaded(loader->r_map);
    for (const struct link_map *map = loader->r_map; map; map = map->l_next)
        if (!is_known(map)) {
            struct module_place place = place_of(map);
            log_mark(MARK_MODULE, 0, &place, sizeof(place));
        }
    for (const struct link_map *map = loader->r_map; map; map = map->l_next)
        if (!is_known(map))
            add_module(map);
}
