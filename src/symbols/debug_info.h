// The DWARF of one file. One thread at a time; strings live until debug_info_destroy().
#pragma once

#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

struct debug_info;

struct source_place {
    const char *file; // NULL if unknown
    uint32_t line, column;
};

// From `file`, else from `debug`, which may be NULL. Both must outlive the result. NULL if neither has DWARF.
struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *debug);
void debug_info_destroy(struct debug_info *info);
SCOPE_DESTROYS(debug_info)

// The function that starts at `address`.
bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *out);
// What the line table says of the instruction at `address`.
struct source_place debug_info_line(struct debug_info *info, uint64_t address);
// Where the function that starts at `address` is defined.
struct source_place debug_info_definition(struct debug_info *info, uint64_t address);
