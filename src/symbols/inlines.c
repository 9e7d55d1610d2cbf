#include "symbols/inlines.h"

#include <dwarf.h>

// A call's ranges come after those of the call that it lies in.
struct inlined_range {
    uint64_t start, end;
    uint32_t call;
};

struct scope {
    Dwarf_Die die;
    uint32_t call;
};

static const char *name_of(Dwarf_Die *call)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    Dwarf_Attribute attribute;
    for (size_t i = 0; !name && i < COUNT_OF(kinds); i++)
        name = dwarf_formstring(dwarf_attr_integrate(call, kinds[i], &attribute));
    return name;
}

static struct source_place site_of(Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0, line = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(dwarf_diecu(call, &unit, NULL, NULL), &files, NULL) != 0)
        return (struct source_place){0};
    return (struct source_place){dwarf_filesrc(files, file, NULL, NULL), (uint32_t)line, 0};
}

static uint32_t add_call(struct inlines *inlines, Dwarf_Die *die, uint32_t outer)
{
    const char *name = name_of(die);
    if (!name)
        return outer;
    uint32_t call = (uint32_t)inlines->calls.count;
    vector_push(&inlines->calls,
                (struct inlined_call){name, inlines->wants_sites ? site_of(die) : (struct source_place){0}, outer});
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        vector_push(&inlines->ranges, (struct inlined_range){start, end, call});
    return call;
}

static void read_function(struct inlines *inlines, Dwarf_Die function)
{
    SCOPED(vector) VECTOR(struct scope) scopes = {0};
    vector_push(&scopes, (struct scope){function, 0});
    while (scopes.count) {
        struct scope scope = scopes.items[--scopes.count];
        Dwarf_Die child;
        for (int end = dwarf_child(&scope.die, &child); !end; end = dwarf_siblingof(&child, &child)) {
            int tag = dwarf_tag(&child);
            if (tag == DW_TAG_inlined_subroutine)
                vector_push(&scopes, (struct scope){child, add_call(inlines, &child, scope.call)});
            else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
                vector_push(&scopes, (struct scope){child, scope.call});
        }
    }
}

uint32_t inlines_find(struct inlines *inlines, struct debug_info *info, uint64_t start, uint64_t address)
{
    vector_extend(&inlines->calls, 1);
    vector_extend(&inlines->ranges, 1); // so that no function's entry is zero
    uint64_t *known = map_put(&inlines->functions, start);
    if (!*known) {
        uint64_t first = inlines->ranges.count;
        Dwarf_Die function;
        if (debug_info_function(info, start, &function))
            read_function(inlines, function);
        *known = first << 32 | (inlines->ranges.count - first);
    }
    const struct inlined_range *ranges = inlines->ranges.items + (*known >> 32);
    for (uint32_t i = (uint32_t)*known; i--;)
        if (address - ranges[i].start < ranges[i].end - ranges[i].start)
            return ranges[i].call;
    return 0;
}

void inlines_fini(struct inlines *inlines)
{
    vector_fini(&inlines->calls);
    vector_fini(&inlines->ranges);
    map_fini(&inlines->functions);
}
