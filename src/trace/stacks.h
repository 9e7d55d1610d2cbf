// Unwinds the threads of a process while they stand still.
#pragma once

#include "runtime/protocol.h"
#include "symbols/unwind.h"

struct level {
    uint64_t place;       // an address within the instruction that is running, or that made the call
    uint64_t return_slot; // where its return address is; zero if that is unknown
    bool was_interrupted; // it goes on at `place` itself
};

typedef VECTOR(struct level) level_vector;

// All zeroes to start with.
struct stack_walker {
    struct dsos *dsos;
    struct unwinder *unwinder;
    uint32_t version;
    byte_vector copy;
    struct unwind_result result;
};

void stack_walker_fini(struct stack_walker *walker);
SCOPE_FINISHES(stack_walker)
// Reads where the process has its code.
void stack_walker_survey(struct stack_walker *walker, int32_t tid, struct address_space *out);
// Innermost first. `thunks` is the address of the runtime's return thunks, or zero.
void stack_walker_walk(struct stack_walker *walker, const struct address_space *space, int32_t tid,
                       struct unwind_state state, uint64_t thunks, level_vector *out);
// The same for a thread that waits at a function's entry, from its caller on.
void stack_walker_walk_callers(struct stack_walker *walker, const struct address_space *space, int32_t tid,
                               const struct unwind_question *question, level_vector *out);
