// Carries out a plan: maps the stubs near the module and edits its code. None of that code is running.
#include "runtime/runtime.h"

#include <sys/mman.h>

enum { SEARCH_STEP = 1 << 20, LOWEST_ADDRESS = 1 << 16 };

typedef uint64_t unaligned_u64 __attribute__((aligned(1), may_alias));
typedef uint32_t unaligned_u32 __attribute__((aligned(1), may_alias));

static uint64_t page_of(uint64_t address)
{
    return address & -MACHINE_PAGE_SIZE;
}

// Anywhere that 32-bit distances reach, but not just above the module, where an executable's heap grows.
static uint64_t map_area(uint64_t start, uint64_t end, size_t size)
{
    uint64_t lowest = end > (uint64_t)MACHINE_REACH + LOWEST_ADDRESS ? end - MACHINE_REACH : LOWEST_ADDRESS;
    uint64_t highest = page_of(start + MACHINE_REACH - size);
    uint64_t area = (uint64_t)map_memory(0, size, 0);
    if (!area || (area >= lowest && area <= highest))
        return area;
    SYSCALL(munmap, area, size);
    for (uint64_t gap = size; gap + MACHINE_PAGE_SIZE + lowest <= start; gap += SEARCH_STEP)
        if (map_memory(page_of(start - gap), size, MAP_FIXED_NOREPLACE))
            return page_of(start - gap);
    for (area = highest; area >= end && area > SEARCH_STEP; area -= SEARCH_STEP)
        if (map_memory(area, size, MAP_FIXED_NOREPLACE))
            return area;
    return 0;
}

// How much farther from the module the area is than the plan assumes.
static uint32_t area_shift(const struct plan *plan, uint64_t bias, uint64_t area)
{
    return (uint32_t)(area - (bias + plan->area_address));
}

static uint64_t make_area(const struct plan *plan, uint64_t bias, const uint32_t *offsets)
{
    uint64_t area = map_area(bias + plan->module_start, bias + plan->module_end, plan->area_size);
    if (!area)
        return 0;
    copy_bytes((void *)area, offsets + plan->distance_count + plan->pointer_count, plan->area_size);
    for (uint32_t i = 0; i < plan->distance_count; i++)
        *(unaligned_u32 *)(area + *offsets++) -= area_shift(plan, bias, area);
    for (uint32_t i = 0; i < plan->pointer_count; i++)
        *(unaligned_u64 *)(area + *offsets++) += area;
    *(struct area_header *)area = (struct area_header){
        .quick_hook = (uint64_t)calls_quick_hooks(false)->enter,
        .packing_hook = (uint64_t)calls_quick_hooks(true)->enter,
        .full_hook = (uint64_t)hook_enter_full,
        .symbols = {debugger_last_entry(), NULL, area + plan->symbols_offset, plan->area_size - plan->symbols_offset},
    };
    if (SYSCALL(mprotect, area, plan->area_size, PROT_READ | PROT_EXEC) != 0) {
        SYSCALL(munmap, area, plan->area_size);
        return 0;
    }
    debugger_announce(&((const struct area_header *)area)->symbols);
    return area;
}

// The bytes that are there before an edit, and after it.
static void both_sides(const struct edit *edit, uint32_t shift, uint8_t sides[2][EDIT_SIZE])
{
    copy_bytes(sides[0], edit->expected, EDIT_SIZE);
    copy_bytes(sides[1], edit->bytes, EDIT_SIZE);
    if (edit->field != EDIT_NO_FIELD)
        *(unaligned_u32 *)(sides[1] + edit->field) += shift;
}

static void apply_edits(const struct edit *edits, size_t count, uint64_t bias, uint32_t shift, bool undoes)
{
    uint8_t sides[2][EDIT_SIZE];
    for (size_t first = 0, end = 0; first < count; first = end) {
        // A debugger's breakpoint or another tool's patch may have got there first.
        bool is_sound = true;
        do {
            both_sides(&edits[end], shift, sides);
            for (size_t i = 0; i < edits[end].size; i++)
                is_sound &= ((const uint8_t *)(bias + edits[end].address))[i] == sides[undoes][i];
        } while (edits[end++].needs_next && end < count);
        if (!is_sound && !undoes)
            ADD(process.arena->edits_refused, 1);
        for (const struct edit *edit = &edits[first]; is_sound && edit < &edits[end]; edit++) {
            both_sides(edit, shift, sides);
            copy_bytes((void *)(bias + edit->address), sides[!undoes], edit->size);
        }
    }
}

static bool protect_code(const struct plan *plan, uint64_t bias, int protection)
{
    bool is_done = true;
    for (const struct address_range *part = plan->code_parts; part < plan->code_parts + CODE_PART_LIMIT && part->size;
         part++) {
        uint64_t start = page_of(bias + part->start);
        is_done &= SYSCALL(mprotect, start, bias + part->start + part->size - start, protection) == 0;
    }
    return is_done;
}

// The code stays executable meanwhile: a signal handler may be about to run in libc.
static bool change_code(const struct plan *plan, const struct edit *edits, uint64_t bias, uint64_t area, bool undoes)
{
    bool is_writable = protect_code(plan, bias, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (is_writable)
        apply_edits(edits, plan->edit_count, bias, area_shift(plan, bias, area), undoes);
    protect_code(plan, bias, PROT_READ | PROT_EXEC);
    return is_writable;
}

uint64_t patch_module(const struct plan *plan, const struct edit *edits, uint64_t bias, uint64_t area)
{
    if (!area)
        area = make_area(plan, bias, (const uint32_t *)(edits + plan->edit_count));
    return area && change_code(plan, edits, bias, area, false) ? area : 0;
}

void patch_undo(const struct plan *plan, const struct edit *edits, uint64_t bias, uint64_t area)
{
    change_code(plan, edits, bias, area, true);
}
