// Tells debuggers of the stubs, by the JIT compilation interface of gdb's manual.
//
// The two names are hidden from the loader, so that a JIT compiler in the program keeps its own. The build makes them
// global in the static symbol table alone, where debuggers look.
#include "runtime/runtime.h"

enum { JIT_REGISTER = 1 };

struct {
    uint32_t version, action;
    const struct jit_entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

// A debugger has a breakpoint here.
void __jit_debug_register_code(void);
__attribute__((noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::"r"(&__jit_debug_descriptor) : "memory");
}

const struct jit_entry *debugger_last_entry(void)
{
    return __jit_debug_descriptor.first;
}

void debugger_announce(const struct jit_entry *entry)
{
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = entry;
    __jit_debug_descriptor.action = JIT_REGISTER;
    __jit_debug_register_code();
}
