#include "trace/planner.h"

#include "base/text.h"
#include "trace/draft.h"

struct error *planner_init(struct planner *planner, const struct planner_options *options, struct rules *rules,
                           struct recording *recording, const struct notices *notices)
{
    *planner = (struct planner){.recording = recording,
                                .notices = notices,
                                .user = geteuid(),
                                .wants_sources = options->srcline || options->auto_args || rules->locations.count};
    TRY(selection_init(&planner->selection, &options->selection, rules));
    return capturer_init(&planner->capturer, rules, options->auto_args);
}

void planner_fini(struct planner *planner)
{
    vector_each (file, &planner->files) {
        binary_destroy((*file)->binary);
        segment_fini(&(*file)->segment);
        map_fini(&(*file)->functions);
        free(*file);
    }
    vector_fini(&planner->files);
    vector_fini(&planner->traits);
    selection_fini(&planner->selection);
    capturer_fini(&planner->capturer);
}

static struct plan outline(const struct elf_file *elf)
{
    uint32_t frame_count = 0;
    struct plan plan = {.segment = -1, .frame_index = frames_index(elf, &frame_count), .module_start = UINT64_MAX};
    struct code_view code = code_of(elf, plan.code_parts);
    plan.code_start = code.address;
    plan.code_end = code.address + code.size;
    // The start files and the PLT bring a few descriptions of their own.
    plan.lacks_frame_information = frame_count <= 4;
    vector_each (segment, &elf->segments)
        if (segment->p_type == PT_LOAD) {
            plan.module_start = MIN(plan.module_start, segment->p_vaddr);
            plan.module_end = MAX(plan.module_end, segment->p_vaddr + segment->p_memsz);
        }
    return plan;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim)) == 0;
}

struct error *planner_open(struct planner *planner, const char *path, const struct module_place *place,
                           struct traced_file **out)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_system("%s", path);
    vector_each (known, &planner->files)
        if (is_same_file(&(*known)->binary->file->status, &status) &&
            (*known)->is_executable == !!place->is_executable) {
            *out = *known;
            return NULL;
        }
    struct elf_file *elf = NULL;
    TRY(elf_file_open(path, &elf));
    struct traced_file *file = *out = NEW(struct traced_file);
    *file = (struct traced_file){.binary = binary_create(elf),
                                 .exports = exports_of(elf),
                                 .name = basename(elf->path),
                                 .is_executable = place->is_executable,
                                 .plan = outline(elf)};
    file->kind = special_module_kind(elf, &file->exports, file->is_executable);
    if (file->is_executable)
        selection_find_variables(&planner->selection, elf, &file->plan);
    file->module =
        catalog_add_module(&planner->recording->catalog, (struct module){.path = path,
                                                                         .build_id = elf->build_id,
                                                                         .bias = place->bias,
                                                                         .stamp = elf_file_stamp(elf),
                                                                         .is_executable = file->is_executable,
                                                                         .has_sources = planner->wants_sources});
    vector_push(&planner->files, file);
    return NULL;
}

// Whoever comes first with _Unwind_RaiseException throws the exceptions.
static bool unwinds_with_libunwind(struct traced_file *const *files, size_t count)
{
    Elf64_Sym symbol;
    bool has_libunwind = false;
    for (size_t i = 0; i < count; i++) {
        bool is_libunwind = exports_find(&files[i]->exports, "_ULx86_64_step", &symbol);
        if (exports_find(&files[i]->exports, "_Unwind_RaiseException", &symbol))
            return is_libunwind;
        has_libunwind |= is_libunwind;
    }
    return has_libunwind;
}

void planner_plan(struct planner *planner, struct traced_file *const *files, size_t count)
{
    SCOPED(vector) VECTOR(struct draft *) drafts = {0};
    for (size_t i = 0; i < count; i++)
        if (!files[i]->is_planned) {
            files[i]->is_planned = true;
            files[i]->plan.unwinds_with_libunwind = files[i]->is_executable && unwinds_with_libunwind(files, count);
            files[i]->first_function = (function_id)planner->traits.count;
            vector_push(&drafts, draft_create(planner, files[i]));
            files[i]->function_count = (function_id)planner->traits.count - files[i]->first_function;
        }
    // A call to another file needs no stub if the function there gets one, so all functions are chosen first.
    vector_each (draft, &drafts) {
        SCOPED(error) struct error *error = draft_finish(*draft, files, count);
        if (error)
            planner_warn(planner, "%s is not traced: %s", (*draft)->file->name, error_text(error));
        segment_give(&(*draft)->file->segment, planner->user);
        draft_destroy(*draft);
    }
}

function_id planner_add_function(struct planner *planner, struct traced_file *file, struct function function)
{
    SCOPED(memory) char *plain = special_without_version(function.symbol);
    function.symbol = plain ? plain : function.symbol;
    function.module = file->module;
    function_id id = catalog_add_function(&planner->recording->catalog, function);
    vector_extend(&planner->traits, id + 1UL);
    if (!function.is_library_call)
        *map_put(&file->functions, function.address) = id + 1UL;
    return id;
}

bool planner_find_function(struct planner *planner, struct traced_file *file, uint64_t address, function_id *out)
{
    if (address < file->plan.code_start || address >= file->plan.code_end)
        return false;
    uint64_t known = map_get(&file->functions, address);
    const struct symbol *symbol = known ? NULL : symbol_table_before(binary_symbols(file->binary), address);
    if (symbol && symbol->address == address)
        known = 1 + planner_add_function(planner, file,
                                         (struct function){.symbol = symbol->name,
                                                           .address = address,
                                                           .size = (uint32_t)symbol->size,
                                                           .omission = OMITTED_BY_OPTIONS});
    *out = (function_id)(known - 1);
    return known;
}

bool planner_traced_function_at(const struct planner *planner, const struct traced_file *file, uint64_t address,
                                function_id *out)
{
    if (!file->function_count)
        return false;
    const struct {
        const struct function *items;
        size_t count;
    } own = {catalog_function(&planner->recording->catalog, file->first_function), file->function_count};
    size_t after = vector_count_up_to(&own, address, address);
    *out = file->first_function + (function_id)after - 1;
    return after && !own.items[after - 1].omission &&
           address - own.items[after - 1].address < own.items[after - 1].size;
}

void planner_add_warning(struct planner *planner, char *text)
{
    enum { WARNING_LIMIT = 20 };
    const string_vector *warnings = &planner->recording->warnings;
    if (warnings->count <= WARNING_LIMIT && !text_in(text, warnings->items, warnings->count))
        recording_warn(planner->recording, "%s",
                       warnings->count < WARNING_LIMIT ? text : "further warnings are left out");
    free(text);
}
