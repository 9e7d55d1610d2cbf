#include "trace/draft.h"

#include <inttypes.h>
#include <xxhash.h>

enum { MARK_TOOL = 4 }; // in `marks`, beside enum instrumentation

static bool has_section(const struct draft *draft, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(draft->file->binary->file, name, &header);
}

static bool has_sleds(const struct draft *draft)
{
    return has_section(draft, "__patchable_function_entries") || has_section(draft, "xray_instr_map");
}

// Nops, or a jump over nops.
static bool starts_with_sled(const struct code_map *map, const struct routine *routine)
{
    struct instruction first, second;
    uint64_t at = routine->address;
    if (code_decode(map->code, at, &first) && first.is_landing_mark)
        at += first.length;
    return code_decode(map->code, at, &first) &&
           (first.is_padding || (first.flow == FLOW_JUMP && code_decode(map->code, at + first.length, &second) &&
                                 second.is_padding && first.target == at + first.length + second.length));
}

static bool any_name(const struct routine *routine, bool (*test)(const char *name))
{
    for (size_t i = 0; i < routine->name_count; i++)
        if (test(routine->names[i].name))
            return true;
    return false;
}

// A tool's runtime is linked in one piece, so what lies between its functions is its own too, whatever the name.
static void mark_foreign_code(struct draft *draft)
{
    enum { LONGEST_GAP = 64 };
    size_t after_last = 0;
    for (size_t i = 0; i < draft->map.routines.count; i++) {
        const struct routine *routine = &draft->map.routines.items[i];
        if (any_name(routine, special_marks_foreign_code))
            draft->file->kind = MODULE_FOREIGN;
        if (!any_name(routine, special_is_tool_function))
            continue;
        for (size_t j = after_last && i - after_last < LONGEST_GAP ? after_last : i; j <= i; j++)
            draft->marks.items[j] = MARK_TOOL;
        after_last = i + 1;
    }
}

// Returns whether the file has any instrumented function.
static bool mark_routines(struct draft *draft)
{
    vector_extend(&draft->marks, draft->map.routines.count);
    draft_find_instrumentation(draft);
    mark_foreign_code(draft);
    bool looks_for_sleds = has_sleds(draft), is_instrumented = false;
    size_t named = 0, described = 0;
    for (size_t i = 0; i < draft->map.routines.count; i++) {
        const struct routine *routine = &draft->map.routines.items[i];
        if (looks_for_sleds && starts_with_sled(&draft->map, routine))
            draft->marks.items[i] |= INSTRUMENTED_ENTRY;
        is_instrumented |= draft->marks.items[i] & (INSTRUMENTED_ENTRY | INSTRUMENTED_HOOKS);
        named += routine->names != NULL;
        described += routine->names && routine->frame;
    }
    draft->file->plan.lacks_frame_information =
        described <= 1 || (draft->file->plan.lacks_frame_information && named > 2 * described + 4);
    return is_instrumented;
}

static enum role role_of(const struct draft *draft, const struct routine *routine)
{
    enum role role = ROLE_NONE;
    for (size_t i = 0; i < routine->name_count && !role; i++)
        role = special_role(draft->file->kind, routine->names[i].name);
    return role < ROLE_CHANGES_MEMORY || capturer_is_needed(&draft->planner->capturer) ? role : ROLE_NONE;
}

// Sets `name` to the one that the user knows the function by.
static enum verdict judge(const struct draft *draft, const struct routine *routine, const char **name)
{
    struct selection *selection = &draft->planner->selection;
    enum verdict verdict = VERDICT_NONE;
    for (size_t i = 0; i < MAX(routine->name_count, 1); i++) {
        const char *alias = routine->names ? routine->names[i].name : *name;
        if (routine->names && routine->names[i].type != STT_FUNC)
            continue;
        SCOPED(memory) char *plain = special_without_version(alias);
        enum verdict own =
            selection_judge(selection, plain ? plain : alias, draft->file->name, draft->file->is_executable);
        if (own > verdict) {
            verdict = own;
            *name = own == VERDICT_REFUSED ? *name : alias;
        }
    }
    return verdict;
}

static enum omission find_obstacle(const struct draft *draft, const struct routine *routine, uint8_t marks)
{
    const struct traced_file *file = draft->file;
    if (file->kind == MODULE_FOREIGN || file->kind == MODULE_LOADER || (marks & MARK_TOOL))
        return OMITTED_FOREIGN;
    if (!code_map_is_function(&draft->map, routine) || routine->address == file->binary->file->header.e_entry)
        return OMITTED_NO_ENTRY;
    if (any_name(routine, special_is_trampoline))
        return OMITTED_READS_RETURN_ADDRESS;
    // Where nothing has frame information, the start files' functions are the ones without a size.
    bool is_ordinary = file->plan.lacks_frame_information && routine->names && routine->names->size;
    return routine->frame || is_ordinary || (marks & INSTRUMENTED_ENTRY) ? OMITTED_NOT : OMITTED_NO_FRAME_INFORMATION;
}

static function_id add_to_catalog(struct draft *draft, const struct routine *routine, const char *name,
                                  enum omission omission, uint32_t actions)
{
    struct planner *planner = draft->planner;
    function_id id = planner_add_function(planner, draft->file,
                                          (struct function){.symbol = name,
                                                            .address = routine->address,
                                                            .size = (uint32_t)routine->size,
                                                            .omission = (uint8_t)omission});
    struct debug_info *info = planner->wants_sources && !omission ? binary_debug_info(draft->file->binary) : NULL;
    if (info)
        catalog_set_source(&planner->recording->catalog, id, info);
    if (actions)
        rules_give(planner->selection.rules, id,
                   planner->selection.is_untimed ? actions & ~(uint32_t)ACTIONS_THAT_SWITCH : actions);
    if (!omission && selection_can_omit(&planner->selection, id))
        catalog_function(&planner->recording->catalog, id)->omission = OMITTED_BY_OPTIONS;
    return id;
}

static void add_entry(struct draft *draft, struct entry entry)
{
    entry.host = entry.host ? entry.host : entry.room.start;
    if (!entry.role && code_map_reads_return_address(&draft->map, entry.routine))
        entry.role = ROLE_READS_CALLER;
    if (entry.is_logged && entry.room.loops_to_entry)
        draft->planner->traits.items[entry.id].flags |= TRAIT_LOOPS_TO_ENTRY;
    vector_push(&draft->entries, entry);
}

static bool find_host(struct draft *draft, size_t host_count, struct entry *entry)
{
    struct entry *hosts = draft->entries.items;
    uint64_t address = entry->routine->address;
    const struct {
        const struct entry *items;
        size_t count;
    } sorted = {hosts, host_count};
    for (size_t i = vector_count_up_to(&sorted, host, address - SHORT_REACH);
         i < host_count && hosts[i].host < address + SHORT_REACH; i++)
        if (room_borrow(&draft->map, entry->routine, &draft->claimed, &hosts[i].room, &entry->room)) {
            entry->host = hosts[i].host;
            return true;
        }
    return false;
}

static int compare_hosts(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->host, ((const struct entry *)right)->host);
}

static void house_homeless(struct draft *draft)
{
    size_t host_count = draft->entries.count;
    vector_each (entry, &draft->homeless) {
        if (find_host(draft, host_count, entry)) {
            add_entry(draft, *entry);
            continue;
        }
        if (entry->is_logged)
            catalog_function(&draft->planner->recording->catalog, entry->id)->omission = (uint8_t)entry->obstacle;
        if (entry->role >= ROLE_CHANGES_MEMORY)
            draft->file->plan.watches_memory = false;
        else if (entry->role)
            planner_warn(draft->planner, "%s of %s cannot be patched, so calls around it may be misplaced or missing",
                         entry->routine->names->name, draft->file->name);
    }
    if (draft->entries.count > host_count)
        vector_sort(&draft->entries, compare_hosts);
}

// The functions of calltrie.h. Each has a section of its own, named after it.
static const struct header_function {
    const char *section;
    uint32_t actions;
} header_functions[HEADER_FUNCTION_COUNT] = {
    {".calltrie_start", ACTION_TRACE_ON},
    {".calltrie_stop", ACTION_TRACE_OFF},
    {".calltrie_snapshot", ACTION_SNAPSHOT},
    {".calltrie_mark", ACTION_TRACE | ACTION_ARGUMENTS},
};

static bool find_header_functions(struct draft *draft)
{
    bool has_any = false;
    GElf_Shdr header;
    for (size_t i = 0; i < HEADER_FUNCTION_COUNT; i++)
        if (elf_file_section(draft->file->binary->file, header_functions[i].section, &header)) {
            draft->header_functions[i] = header.sh_addr;
            has_any = true;
        }
    return has_any;
}

static const struct header_function *header_function_at(const struct draft *draft, uint64_t address)
{
    for (size_t i = 0; i < HEADER_FUNCTION_COUNT; i++)
        if (draft->header_functions[i] == address)
            return &header_functions[i];
    return NULL;
}

struct defaults {
    bool takes_all, takes_instrumented;
};

static void choose(struct draft *draft, const struct routine *routine, uint8_t marks, struct defaults defaults)
{
    struct traced_file *file = draft->file;
    SCOPED(memory)
    char *place =
        routine->names ? NULL : memory_format("%s+%#" PRIx64, file->name, routine->address - file->plan.module_start);
    const char *name = !place ? routine->names->name : routine->address == draft->main ? "main" : place;
    const struct header_function *control = header_function_at(draft, routine->address);
    enum verdict verdict = control ? VERDICT_NAMED : judge(draft, routine, &name);
    name = control ? control->section + 1 : name;
    bool is_instrumented = marks & (INSTRUMENTED_ENTRY | INSTRUMENTED_HOOKS);
    bool is_wanted =
        verdict ? verdict != VERDICT_REFUSED : defaults.takes_all || (defaults.takes_instrumented && is_instrumented);
    bool is_passed_over = !verdict && defaults.takes_instrumented;
    struct entry entry = {.routine = routine, .role = role_of(draft, routine)};
    if (is_wanted || file->is_executable) {
        enum omission omission = is_wanted        ? find_obstacle(draft, routine, marks)
                                 : is_passed_over ? OMITTED_NOT_INSTRUMENTED
                                                  : OMITTED_BY_OPTIONS;
        entry.id =
            add_to_catalog(draft, routine, name, control ? OMITTED_NOT : omission, control ? control->actions : 0);
        entry.is_logged = !catalog_function(&draft->planner->recording->catalog, entry.id)->omission &&
                          !selection_finds_on_stack(&draft->planner->selection, entry.id);
    }
    if (entry.is_logged && (marks & INSTRUMENTED_HOOKS))
        vector_push(&draft->hooked,
                    (struct hooked_function){(uint32_t)(routine->address - file->plan.code_start) + 1, entry.id});
    else if (!entry.is_logged && !entry.role)
        return;
    else if ((entry.obstacle = room_find(&draft->map, routine, &draft->claimed, &entry.room)))
        vector_push(&draft->homeless, entry);
    else
        add_entry(draft, entry);
}

// Far quicker than a look at the code, which is large in most libraries that define nothing of interest.
static bool has_named_function(const struct draft *draft)
{
    struct selection *selection = &draft->planner->selection;
    if (!selection_may_name(selection, draft->file->name))
        return false;
    vector_each (symbol, &binary_symbols(draft->file->binary)->symbols) {
        const char *name = symbol->name;
        if (judge(draft, &(struct routine){.names = symbol, .name_count = 1}, &name) == VERDICT_NAMED)
            return true;
    }
    return false;
}

struct draft *draft_create(struct planner *planner, struct traced_file *file)
{
    struct draft *draft = NEW(struct draft);
    *draft = (struct draft){.planner = planner, .file = file};
    const struct elf_file *elf = file->binary->file;
    bool is_patched = selection_patches(&planner->selection, file->name, file->is_executable);
    bool has_controls = find_header_functions(draft);
    draft->has_map = draft_read_imports(draft) || has_controls || file->is_executable || is_patched ||
                     has_sleds(draft) || special_module_has_roles(file->kind, &file->exports) ||
                     has_named_function(draft);
    // The loader would write into the patches.
    if (draft->has_map && (elf_file_dynamic(elf, DT_FLAGS) & DF_TEXTREL)) {
        planner_warn(planner, "%s is not traced: it has text relocations", file->name);
        draft->has_map = false;
    }
    if (!draft->has_map)
        return draft;
    code_map_init(&draft->map, file->binary, &draft->slots);
    draft->claimed = bitmap_over(draft->map.code.address, draft->map.code.size);
    draft->main = file->is_executable ? code_find_main(draft->map.code, elf->header.e_entry) : 0;
    bool is_instrumented = mark_routines(draft);
    struct defaults defaults = {.takes_all = file->is_executable && !is_patched && !is_instrumented,
                                .takes_instrumented = !is_patched && is_instrumented};
    bool judges_all = has_controls || file->is_executable || is_patched || is_instrumented ||
                      selection_may_name(&planner->selection, file->name);
    for (size_t i = 0; i < draft->map.routines.count; i++)
        if (judges_all || role_of(draft, &draft->map.routines.items[i]))
            choose(draft, &draft->map.routines.items[i], draft->marks.items[i], defaults);
    file->plan.watches_memory = file->kind == MODULE_LIBC && capturer_is_needed(&planner->capturer);
    house_homeless(draft);
    return draft;
}

struct stub draft_stub(struct draft *draft, function_id id, enum role role, struct captures *captures)
{
    struct planner *planner = draft->planner;
    bool is_import = catalog_function(&planner->recording->catalog, id)->is_library_call;
    capturer_plan(&planner->capturer, id, is_import ? NULL : draft->file->binary, captures);
    struct traits *traits = &planner->traits.items[id];
    traits->flags |=
        (captures->has_callsite ? TRAIT_HAS_CALLSITE : 0) | (captures->has_pointers ? TRAIT_HAS_POINTERS : 0);
    traits->result_parts = captures->result_parts;
    uint32_t code = record_code(RECORD_ENTER, id) | (captures->count ? RECORD_HAS_DATA : 0) |
                    (captures->has_callsite || captures->has_pointers ? RECORD_NEEDS_WORK : 0);
    draft->untyped_count += captures->lacks_types && !is_import;
    return (struct stub){.site = {.gate = selection_gate(&planner->selection, id),
                                  .role = (uint8_t)role,
                                  .is_logged = true,
                                  .capture_count = captures->count,
                                  .result_parts = captures->result_parts,
                                  .extras = selection_extras(&planner->selection, id),
                                  .code = code},
                         .captures = captures->list,
                         .plain_result_size = captures->plain_result_size};
}

static void say_what_dwarf_would_give(const struct draft *draft)
{
    const struct planner *planner = draft->planner;
    bool wants_lines = draft->file->is_executable && planner->wants_sources;
    if ((draft->untyped_count || wants_lines) && !binary_debug_info(draft->file->binary))
        notices_say(planner->notices, "%s has no DWARF, so its functions have no %s; build it with -g%s",
                    draft->file->binary->file->path, draft->untyped_count ? "arguments" : "source lines",
                    draft->untyped_count ? ", or name them as in -A 'FUNCTION@arg1'" : "");
}

struct error *draft_finish(struct draft *draft, struct traced_file *const *files, size_t count)
{
    if (!draft->has_map)
        return NULL;
    SCOPED(patches) struct patches patches;
    patches_init(&patches, draft->map.code, &draft->file->plan);
    if (draft->file->kind != MODULE_FOREIGN)
        draft_add_imports(draft, &patches, files, count);
    vector_each (entry, &draft->entries) {
        struct captures captures;
        struct stub stub = {.site = {.gate = GATE_HIDDEN, .role = (uint8_t)entry->role}};
        if (entry->is_logged)
            stub = draft_stub(draft, entry->id, entry->role, &captures);
        patches_add_entry(&patches, &entry->room, &stub,
                          entry < vector_last(&draft->entries) && entry[1].host == entry->host);
    }
    patches_add_hooked(&patches, draft->hooked.items, draft->hooked.count);
    say_what_dwarf_would_give(draft);
    const struct selection *selection = &draft->planner->selection;
    draft->file->plan.identity =
        XXH3_64bits_withSeed(patches.area.items, patches.area.count, selection->is_gated + 2U * selection->is_untimed);
    return patches_publish(&patches, &draft->file->segment);
}

void draft_destroy(struct draft *draft)
{
    code_map_fini(&draft->map);
    bitmap_fini(&draft->slots);
    bitmap_fini(&draft->claimed);
    vector_fini(&draft->imports);
    vector_fini(&draft->marks);
    vector_fini(&draft->counting_calls);
    vector_fini(&draft->entries);
    vector_fini(&draft->homeless);
    vector_fini(&draft->hooked);
    free(draft);
}
