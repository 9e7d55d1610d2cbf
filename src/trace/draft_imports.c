// A call to another file goes through a pointer that the loader fills, in the PLT or at the call itself. Such
// instructions get a pointer to a stub instead. The loader's own stays as it is, so that binding may be lazy or not,
// and the program still sees the function's real address.
#include "trace/draft.h"

static enum verdict judge(const struct draft *draft, const struct import *import, const char *library)
{
    return selection_judge(&draft->planner->selection, import->name, library, false);
}

static bool takes_all_imports(const struct draft *draft)
{
    return draft->file->is_executable || draft->planner->selection.nest_libcall;
}

static int compare_imports(const void *left, const void *right)
{
    return COMPARE(((const struct import *)left)->slot, ((const struct import *)right)->slot);
}

bool draft_read_imports(struct draft *draft)
{
    if (draft->file->kind == MODULE_FOREIGN || draft->file->kind == MODULE_LOADER)
        return false;
    imports_read(draft->file->binary->file, &draft->imports);
    if (!draft->imports.count)
        return false;
    vector_sort(&draft->imports, compare_imports);
    uint64_t first = draft->imports.items->slot;
    // Code reaches its slots by distances of 32 bits.
    draft->slots = bitmap_over(first, MIN(vector_last(&draft->imports)->slot - first, UINT32_MAX) + 1);
    bool is_of_interest = takes_all_imports(draft);
    vector_each (import, &draft->imports) {
        enum role role = ROLE_NONE;
        bitmap_set(&draft->slots, import->slot);
        is_of_interest = is_of_interest || special_import(import->name, &role) >= IMPORT_MCOUNT ||
                         selection_may_name_import(&draft->planner->selection, import->name);
    }
    return is_of_interest;
}

static const struct import *import_at(const struct draft *draft, uint64_t slot)
{
    return bitmap_has(&draft->slots, slot) ? &draft->imports.items[vector_count_up_to(&draft->imports, slot, slot) - 1]
                                           : NULL;
}

struct search {
    struct draft *draft;
    struct map kinds; // of what is called, by address: its enum import_kind, plus one
};

static enum import_kind kind_of_callee(struct search *search, const struct reference *call)
{
    const struct code_map *map = &search->draft->map;
    bool is_direct = call->kind == REFERENCE_CALL;
    if (is_direct ? !code_holds(map->code, call->target) : !bitmap_has(&search->draft->slots, call->target))
        return IMPORT_ORDINARY;
    uint64_t *known = map_put(&search->kinds, call->target);
    if (!*known) {
        bool is_own = is_direct && code_map_routine(map, call->target);
        const struct import *import =
            is_own ? NULL
                   : import_at(search->draft, is_direct ? code_map_plt_pointer(map, call->target) : call->target);
        enum role role = ROLE_NONE;
        *known = 1 + (import ? special_import(import->name, &role) : IMPORT_ORDINARY);
    }
    return (enum import_kind)(*known - 1);
}

static void note_call(void *context, const struct reference *reference)
{
    struct search *search = context;
    struct draft *draft = search->draft;
    if (reference->kind != REFERENCE_CALL && reference->kind != REFERENCE_CALL_THROUGH)
        return;
    enum import_kind kind = kind_of_callee(search, reference);
    const struct routine *routine = kind >= IMPORT_MCOUNT ? code_map_routine(&draft->map, reference->source) : NULL;
    if (routine)
        draft->marks.items[routine - draft->map.routines.items] |=
            kind == IMPORT_HOOK ? INSTRUMENTED_HOOKS : INSTRUMENTED_ENTRY;
    if (kind == IMPORT_MCOUNT)
        vector_push(&draft->counting_calls, reference->source);
}

void draft_find_instrumentation(struct draft *draft)
{
    bool is_instrumented = false;
    enum role role = ROLE_NONE;
    vector_each (import, &draft->imports)
        is_instrumented |= special_import(import->name, &role) >= IMPORT_MCOUNT;
    struct search search = {.draft = draft};
    if (is_instrumented)
        code_map_each_reference(&draft->map, note_call, &search);
    map_fini(&search.kinds);
}

struct provider {
    const char *name;
    bool is_out; // the function has a stub of its own, is a sanitizer's, or is no function
};

static struct provider find_provider(const struct draft *draft, const char *name, struct traced_file *const *files,
                                     size_t count)
{
    Elf64_Sym symbol;
    for (struct traced_file *const *file = files; file < files + count; file++) {
        if (!exports_find(&(*file)->exports, name, &symbol))
            continue;
        int type = ELF64_ST_TYPE(symbol.st_info);
        uint64_t known = type == STT_FUNC ? map_get(&(*file)->functions, symbol.st_value) : 0;
        bool is_traced =
            known && !catalog_function(&draft->planner->recording->catalog, (function_id)known - 1)->omission;
        return (struct provider){(*file)->name,
                                 is_traced || (*file)->kind == MODULE_FOREIGN || type == STT_OBJECT || type == STT_TLS};
    }
    return (struct provider){""};
}

// Returns the pointer that takes the place of the loader's, or zero.
static uint64_t add_import(struct draft *draft, struct patches *patches, const struct import *import,
                           struct traced_file *const *files, size_t count)
{
    enum { PLT_ENTRY_SIZE = 16 };
    struct planner *planner = draft->planner;
    enum role role = ROLE_NONE;
    enum import_kind kind = special_import(import->name, &role);
    if (kind == IMPORT_HOOK)
        return patches_add_import(patches, import->slot,
                                  &(struct stub){.site = {.gate = GATE_HIDDEN, .role = (uint8_t)role}});
    struct provider provider = find_provider(draft, import->name, files, count);
    enum verdict verdict = kind == IMPORT_ORDINARY ? judge(draft, import, provider.name) : VERDICT_REFUSED;
    if (provider.is_out || verdict == VERDICT_REFUSED || (verdict != VERDICT_NAMED && !takes_all_imports(draft)))
        return 0;
    function_id id = planner_add_function(planner, draft->file,
                                          (struct function){.symbol = import->name,
                                                            .library = provider.name,
                                                            .address = import->slot,
                                                            .size = PLT_ENTRY_SIZE,
                                                            .is_library_call = true});
    if (selection_can_omit(&planner->selection, id) || selection_finds_on_stack(&planner->selection, id)) {
        catalog_function(&planner->recording->catalog, id)->omission = OMITTED_BY_OPTIONS;
        return 0;
    }
    struct captures captures;
    struct stub stub = draft_stub(draft, id, role, &captures);
    return patches_add_import(patches, import->slot, &stub);
}

static bool is_call(const struct draft *draft, const struct reference *use)
{
    const struct routine *routine = use->kind == REFERENCE_LOAD ? code_map_routine(&draft->map, use->source) : NULL;
    if (!routine)
        return use->kind != REFERENCE_LOAD;
    const struct code_view *code = &draft->map.code;
    return code_load_is_only_called(
        (struct code_view){code->bytes + (routine->address - code->address), routine->address, routine->size},
        use->source);
}

void draft_add_imports(struct draft *draft, struct patches *patches, struct traced_file *const *files, size_t count)
{
    vector_each (call, &draft->counting_calls)
        patches_change(patches, &draft->claimed, *call, 0);
    SCOPED(map) struct map pointers = {0}; // by slot, plus one
    vector_each (use, &draft->map.pointer_uses) {
        const struct import *import = import_at(draft, use->target);
        uint64_t known = map_get(&pointers, import->slot);
        if (known == 1 || !is_call(draft, use))
            continue;
        if (!known)
            *map_put(&pointers, import->slot) = known = 1 + add_import(draft, patches, import, files, count);
        if (known > 1)
            patches_change(patches, &draft->claimed, use->source, known - 1);
    }
}
