// Describes a module's stubs to debuggers, which otherwise could not say where a fault in a moved instruction was.
#pragma once

#include "trace/patches.h"

// Adds a small ELF file to the area, after the table of moved instructions. The runtime announces it as JIT code.
void stub_symbols_add(struct patches *patches);
