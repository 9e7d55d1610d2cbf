#include "symbols/debug_info.h"

#include "base/map.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

struct unit_range {
    uint64_t start, end;
    Dwarf_Die unit;
};

struct debug_info {
    Dwarf *dwarf;
    // libdw finds a unit through .debug_aranges only, which clang leaves out.
    VECTOR(struct unit_range) ranges;
    struct map units_walked;   // by offset
    struct map function_index; // from an address to its place in `functions`, plus one
    VECTOR(Dwarf_Die) functions;
};

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct unit_range *)left)->start, ((const struct unit_range *)right)->start);
}

// libdw opens the files that DWARF names, whatever they are: a pipe would block it, and a device may act on it.
static bool is_special_file(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    return dwarf_formstring(dwarf_attr(entry, name, &(Dwarf_Attribute){0}));
}

static bool names_special_file(Dwarf_Die *unit)
{
    const char *name = text_of(unit, dwarf_hasattr(unit, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    const char *folder = name ? text_of(unit, DW_AT_comp_dir) : NULL;
    SCOPED(memory) char *path = folder ? memory_format("%s/%s", folder, name) : NULL;
    return is_special_file(name) || is_special_file(path);
}

static bool shares_with_special_file(Dwarf *dwarf)
{
    const char *name = NULL;
    return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &(const void *){NULL}) > 0 && is_special_file(name);
}

static void index_units(struct debug_info *info)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (names_special_file(&unit))
            continue;
        Dwarf_Addr base = 0, start = 0, end = 0;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            if (start > 1 && start < end) // linkers move the code that they drop to 0 or 1
                vector_push(&info->ranges, (struct unit_range){start, end, unit});
    }
    vector_sort(&info->ranges, compare_ranges);
}

struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *debug)
{
    const struct elf_file *const candidates[] = {file, debug};
    for (size_t i = 0; i < COUNT_OF(candidates) && candidates[i]; i++) {
        SCOPED(debug_info) struct debug_info *info = NEW(struct debug_info);
        info->dwarf = dwarf_begin_elf(candidates[i]->elf, DWARF_C_READ, NULL);
        if (info->dwarf && !shares_with_special_file(info->dwarf))
            index_units(info);
        if (info->ranges.count)
            return MOVE(info);
    }
    return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    dwarf_end(info->dwarf);
    vector_fini(&info->ranges);
    vector_fini(&info->functions);
    map_fini(&info->units_walked);
    map_fini(&info->function_index);
    free(info);
}

static bool debug_info_unit(struct debug_info *info, uint64_t address, Dwarf_Die *out)
{
    size_t after = vector_count_up_to(&info->ranges, start, address);
    if (!after || address >= info->ranges.items[after - 1].end)
        return false;
    *out = info->ranges.items[after - 1].unit;
    return true;
}

static void index_function(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;) {
        vector_push(&info->functions, *function);
        *map_put(&info->function_index, start) = info->functions.count;
    }
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static void index_functions(struct debug_info *info, Dwarf_Die *unit)
{
    Dwarf_Die split;
    uint8_t type = 0;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    SCOPED(vector) VECTOR(Dwarf_Die) scopes = {0};
    vector_push(&scopes, type == DW_UT_skeleton && split.addr ? split : *unit);
    while (scopes.count) {
        Dwarf_Die child;
        for (int end = dwarf_child(&scopes.items[--scopes.count], &child); !end;
             end = dwarf_siblingof(&child, &child)) {
            int tag = dwarf_tag(&child);
            if (tag == DW_TAG_subprogram)
                index_function(info, &child);
            if (may_hold_functions(tag) && dwarf_haschildren(&child) > 0)
                vector_push(&scopes, child);
        }
    }
}

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *out)
{
    Dwarf_Die unit;
    if (!debug_info_unit(info, address, &unit))
        return false;
    if (!(*map_put(&info->units_walked, dwarf_dieoffset(&unit)))++)
        index_functions(info, &unit);
    uint64_t index = map_get(&info->function_index, address);
    if (index)
        *out = info->functions.items[index - 1];
    return index;
}

struct source_place debug_info_line(struct debug_info *info, uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Line *row = debug_info_unit(info, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
    int line = 0, column = 0;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
        return (struct source_place){0};
    return (struct source_place){dwarf_linesrc(row, NULL, NULL), (uint32_t)line, (uint32_t)column};
}

// dwarf_decl_file() of libdw 0.188 aborts on split units, and names no file for index 0, which DWARF 5 uses.
static const char *declaring_file(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

struct source_place debug_info_definition(struct debug_info *info, uint64_t address)
{
    struct source_place place = debug_info_line(info, address);
    Dwarf_Die function;
    int line = 0;
    if (!debug_info_function(info, address, &function) || dwarf_decl_line(&function, &line) != 0)
        return place;
    const char *file = declaring_file(&function);
    return (struct source_place){file ? file : place.file, (uint32_t)line, 0};
}
