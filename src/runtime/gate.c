// The gate spares the clock and the log for calls that the filter is sure to drop. It may let too much through, since
// the recorder's filter has the last word, but never too little: where it loses track, it opens.
#include "runtime/runtime.h"

// The hooks compare their own stack pointer, which is a word below the return address.
static uint64_t hook_stack(uint64_t stack)
{
    return stack - sizeof(uint64_t);
}

static void allow_levels(int32_t levels, uint64_t floor)
{
    thread.gate = (struct gate_state){.floor = levels ? 0 : floor, .levels = levels};
}

void gate_open(void)
{
    thread.has_gate = true;
    thread.untimed = 0;
    allow_levels(GATE_OPEN, 0);
}

bool gate_is_shut(uint64_t stack)
{
    if (!thread.has_gate) {
        thread.has_gate = true;
        allow_levels(process.arena->outer_levels, UINT64_MAX);
    }
    return hook_stack(stack) < thread.gate.floor;
}

bool gate_skips(const struct site *site, uint64_t stack)
{
    return gate_is_shut(stack) && site->gate < GATE_ALWAYS;
}

void gate_enter(const struct site *site, uint64_t stack)
{
    if (!process.arena->is_gated || site->gate == GATE_HIDDEN)
        return;
    thread.untimed = 0;
    if (site->gate == GATE_PLAIN) {
        // A call above the floor with no level left means that an exit was missed.
        allow_levels(thread.gate.levels > 0 ? thread.gate.levels - 1 : GATE_OPEN, hook_stack(stack));
    } else if (site->gate == GATE_ALWAYS || thread.saved_count == SAVED_GATES) {
        gate_widen(site);
    } else if (site->gate < GATE_OPEN || thread.gate.levels < GATE_OPEN / 2) {
        uint32_t index = thread.saved_count;
        STORE(thread.saved_count, index + 1);
        thread.saved[index].stack = stack;
        thread.saved[index].gate = thread.gate;
        allow_levels(site->gate, hook_stack(stack));
    }
}

void gate_widen(const struct site *site)
{
    if (site->gate >= GATE_ALWAYS)
        thread.untimed = 0;
    if (site->gate > 0)
        gate_open();
}

void gate_exit(const struct site *site, uint64_t stack)
{
    thread.untimed = 0;
    if (!process.arena->is_gated)
        return;
    if (site->gate == GATE_PLAIN) {
        allow_levels(thread.gate.levels + 1, 0);
        return;
    }
    for (uint32_t count = thread.saved_count; count && thread.saved[count - 1].stack <= stack; count--) {
        if (thread.saved[count - 1].stack == stack)
            thread.gate = thread.saved[count - 1].gate;
        STORE(thread.saved_count, count - 1);
    }
}
