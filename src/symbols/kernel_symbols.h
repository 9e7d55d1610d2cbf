// Names for addresses in the kernel and its modules. See dso.h for the way in.
#pragma once

#include "symbols/dso.h"

// Like dsos_symbol().
const struct symbol *kernel_symbols_find(struct dsos *dsos, uint64_t address, uint64_t *into);
// How much higher the recorded kernel lay than its vmlinux says.
uint64_t kernel_symbols_shift(struct dsos *dsos);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
