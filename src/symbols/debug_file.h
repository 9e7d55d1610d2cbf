// Finds the symbols and DWARF that were stripped from a file. Looks on this machine only.
#pragma once

#include "symbols/elf_file.h"

// By build id, else by debuglink, else the MiniDebugInfo inside the file. NULL if there is none that belongs to the
// file. `root` is where such files are installed; NULL means /usr/lib/debug.
struct elf_file *debug_file_find(const struct elf_file *file, const char *root);
