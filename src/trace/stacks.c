#include "trace/stacks.h"

#include "arch/code.h"
#include "arch/machine.h"
#include "base/running.h"
#include "base/tracee.h"

#include <sys/mman.h>

enum { FIRST_COPY = 16 << 10, LARGEST_COPY = 64 << 20 };

void stack_walker_fini(struct stack_walker *walker)
{
    unwinder_destroy(walker->unwinder);
    dsos_destroy(walker->dsos);
    vector_fini(&walker->copy);
    vector_fini(&walker->result.callers);
    vector_fini(&walker->result.slots);
}

void stack_walker_survey(struct stack_walker *walker, int32_t tid, struct address_space *out)
{
    if (!walker->dsos) {
        error_destroy(dsos_create(&(struct symbol_options){0}, &walker->dsos)); // only an option can be wrong
        walker->dsos->is_local = true;
        walker->unwinder = unwinder_create(walker->dsos, UNWIND_X86_64);
    }
    address_space_fini(out);
    out->version = ++walker->version;
    SCOPED(running_maps) struct running_maps maps = running_maps_of(tid);
    for (struct running_mapping line; running_maps_next(&maps, &line);) {
        enum dso_kind kind = strcmp(line.path, "//anon") == 0 ? DSO_JIT : DSO_ELF;
        if (line.protection & PROT_EXEC)
            address_space_map(out, (struct mapping){line.start, line.start + line.size, line.offset,
                                                    dsos_get(walker->dsos, line.path, "", kind)});
    }
}

// Puts the program's own return addresses in the place of the thunks'.
static void see_through_thunks(int32_t tid, uint64_t thunks, uint64_t *words, size_t count)
{
    for (uint64_t *word = words; thunks && word < words + count; word++)
        if (*word - thunks < THUNK_REGION_SIZE && *word % THUNK_SIZE == THUNK_RETURN_POINT)
            tracee_read(tid, *word - THUNK_RETURN_POINT + THUNK_REGION_SIZE + THUNK_RETURN_ADDRESS, word,
                        sizeof(*word));
}

void stack_walker_walk(struct stack_walker *walker, const struct address_space *space, int32_t tid,
                       struct unwind_state state, uint64_t thunks, level_vector *out)
{
    struct unwind_result *result = &walker->result;
    result->callers.count = result->slots.count = out->count = 0;
    vector_push(out, (struct level){state.pc - !state.was_interrupted, 0, state.was_interrupted});
    struct stack_copy copy = {.start = unwind_stack_pointer(walker->unwinder, &state)};
    for (size_t size = FIRST_COPY; size <= LARGEST_COPY; size *= 4) {
        uint8_t *bytes = vector_reserve(&walker->copy, size);
        copy = (struct stack_copy){copy.start, bytes, tracee_read(tid, copy.start, bytes, size)};
        see_through_thunks(tid, thunks, (uint64_t *)bytes, copy.size / sizeof(uint64_t));
        if (unwind(walker->unwinder, space, &copy, &state, result) != UNWIND_CUT || copy.size < size)
            break;
    }
    for (size_t i = 0; i < result->callers.count; i++) {
        uint64_t stored = 0, place = result->callers.items[i] - 1;
        stack_copy_read(&copy, result->slots.items[i], &stored);
        vector_last(out)->return_slot = result->slots.items[i];
        vector_push(out, (struct level){place, 0, stored == place});
    }
}

void stack_walker_walk_callers(struct stack_walker *walker, const struct address_space *space, int32_t tid,
                               const struct unwind_question *question, level_vector *out)
{
    struct unwind_state state = {.registers = {[DWARF_FRAME_POINTER] = question->frame_pointer,
                                               [DWARF_STACK_POINTER] = question->stack + sizeof(uint64_t)}};
    tracee_read(tid, question->stack, &state.pc, sizeof(state.pc));
    see_through_thunks(tid, question->thunks, &state.pc, 1);
    stack_walker_walk(walker, space, tid, state, question->thunks, out);
}
