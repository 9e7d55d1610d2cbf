// The stacks that a process has made for coroutines, and the calls that are suspended on them.
#pragma once

#include "model/calls.h"
#include "runtime/protocol.h"

enum frame_kind {
    FRAME_WRAPPED, // its exit will be logged
    FRAME_TAIL,    // it ends with the frame before it
    FRAME_OPEN,    // no exit will be logged
    FRAME_HOOKED,  // its exit is logged by name, and its stack pointer is only roughly known
    FRAME_FLOOR,   // no call: the start of a stack
};

struct frame {
    uint64_t stack;
    uint64_t time; // of its entry; while suspended, how long it has run
    function_id function;
    enum frame_kind kind;
};

typedef VECTOR(struct frame) frame_vector;

struct coroutine {
    struct address_range range;
    frame_vector frames;
};

// All zeroes is empty.
struct coroutines {
    void *tree;
};

// Forgets any whose stack it overlaps.
void coroutines_add(struct coroutines *coroutines, struct address_range range);
// NULL if the address is on no such stack.
struct coroutine *coroutines_find(const struct coroutines *coroutines, uint64_t address);
void coroutines_remove(struct coroutines *coroutines, struct coroutine *coroutine);
void coroutines_copy(struct coroutines *to, const struct coroutines *from);
void coroutines_fini(struct coroutines *coroutines);

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address - range.start < range.size;
}
