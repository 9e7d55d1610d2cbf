// An executable or library together with what was stripped from it. Each part is read when it is first asked for.
#pragma once

#include "symbols/debug_info.h"
#include "symbols/symbol_table.h"

struct binary {
    struct elf_file *file;
    const char *debug_root; // see debug_file_find()
    // The rest is private.
    struct elf_file *debug;
    struct symbol_table table;
    struct debug_info *info;
    Dwarf *frames_owner;
    bool has_sought_debug, has_read_table, has_sought_info;
};

// Takes over the file.
struct binary *binary_create(struct elf_file *file);
void binary_destroy(struct binary *binary);
SCOPE_DESTROYS(binary)

const struct symbol_table *binary_symbols(struct binary *binary);
// See elf_file_forget_pages().
void binary_forget_pages(const struct binary *binary);
char *binary_copy_text(const struct binary *binary, const char *text);
// NULL if there is no DWARF.
struct debug_info *binary_debug_info(struct binary *binary);
// Its .debug_frame, which lives as long as the binary; NULL if there is none.
Dwarf_CFI *binary_debug_frames(struct binary *binary);
