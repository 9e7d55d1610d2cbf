// Names for the stubs through which a file calls functions of other files.
#pragma once

#include "base/interner.h"
#include "symbols/symbol_table.h"

// NAME@plt for each stub, and @plt for one whose function is not known.
void plt_read_symbols(const struct elf_file *file, struct string_pool *names, struct symbol_table *out);
