// Walks a copy of a thread's stack by call-frame information, and by frame pointers in code that has none.
#pragma once

#include "symbols/address_space.h"
#include "symbols/frames.h"

enum unwind_machine { UNWIND_X86_64, UNWIND_ARM64 };

enum { UNWIND_REGISTER_COUNT = 32, UNWIND_DEPTH_LIMIT = 8000 };

// One frame. The registers have DWARF's numbers.
struct unwind_state {
    uint64_t pc, registers[UNWIND_REGISTER_COUNT];
    bool was_interrupted; // so that `pc` is no return address
};

struct stack_copy {
    uint64_t start; // its address
    const uint8_t *bytes;
    size_t size;
};

// Leaves `out` alone if the copy lacks the word.
static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *out)
{
    uint64_t offset = address - stack->start;
    if (UNLIKELY(offset >= stack->size || stack->size - offset < sizeof(*out)))
        return false;
    memcpy(out, stack->bytes + offset, sizeof(*out));
    return true;
}

enum unwind_end {
    UNWIND_WHOLE, // it reached the outermost frame
    UNWIND_CUT,   // the stack goes on beyond the copy
    UNWIND_LOST,  // some code does not say where its caller is
    UNWIND_DEEP,  // there are more frames than a sample holds
    UNWIND_END_COUNT,
};

struct unwind_result {
    // Innermost first. A caller that a signal interrupted is given one byte on, like a return address.
    address_vector callers;
    address_vector slots; // where each was read; zero if it was in a register
};

struct unwinder;

// The dsos must outlive it. One thread at a time.
struct unwinder *unwinder_create(struct dsos *dsos, enum unwind_machine machine);
void unwinder_destroy(struct unwinder *unwinder);
// Unless `has_missed` is NULL, walks from now on use only the rules that it has seen: not the dsos, and of an address
// space only the version. One that needs more sets the flag.
void unwinder_recall(struct unwinder *unwinder, bool *has_missed);

// The registers that sampling must ask for, as perf_event_open(2) numbers them.
uint64_t unwind_perf_registers(enum unwind_machine machine);
// From a sample's registers, one word for each bit of `mask`. Returns the stack pointer, or zero if they do not
// suffice.
uint64_t unwind_state_from_perf(enum unwind_machine machine, uint64_t mask, const uint8_t *words,
                                struct unwind_state *out);
uint64_t unwind_stack_pointer(const struct unwinder *unwinder, const struct unwind_state *state);
// Appends to `out`. Leaves `state` at the last frame that it reached, from where a larger copy can go on.
enum unwind_end unwind(struct unwinder *unwinder, const struct address_space *space, const struct stack_copy *stack,
                       struct unwind_state *state, struct unwind_result *out);
