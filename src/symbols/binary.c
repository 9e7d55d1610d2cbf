#include "symbols/binary.h"

#include "symbols/debug_file.h"

struct binary *binary_create(struct elf_file *file)
{
    struct binary *binary = NEW(struct binary);
    binary->file = file;
    return binary;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    debug_info_destroy(binary->info);
    dwarf_end(binary->frames_owner);
    symbol_table_fini(&binary->table);
    elf_file_destroy(binary->debug);
    elf_file_destroy(binary->file);
    free(binary);
}

static const struct elf_file *debug_file_of(struct binary *binary)
{
    if (!binary->has_sought_debug)
        binary->debug = debug_file_find(binary->file, binary->debug_root);
    binary->has_sought_debug = true;
    return binary->debug;
}

const struct symbol_table *binary_symbols(struct binary *binary)
{
    if (!binary->has_read_table)
        symbol_table_init(&binary->table, binary->file, debug_file_of(binary));
    binary->has_read_table = true;
    return &binary->table;
}

void binary_forget_pages(const struct binary *binary)
{
    elf_file_forget_pages(binary->file);
    elf_file_forget_pages(binary->debug);
}

char *binary_copy_text(const struct binary *binary, const char *text)
{
    char *copy = elf_file_copy_text(binary->file, text);
    return copy ? copy : elf_file_copy_text(binary->debug, text);
}

struct debug_info *binary_debug_info(struct binary *binary)
{
    if (!binary->has_sought_info)
        binary->info = debug_info_create(binary->file, debug_file_of(binary));
    binary->has_sought_info = true;
    return binary->info;
}

// Opening DWARF unpacks all of it, so look for the section first.
static Dwarf *open_if_it_has_frames(const struct elf_file *file)
{
    GElf_Shdr header;
    bool has_frames =
        file && (elf_file_section(file, ".debug_frame", &header) || elf_file_section(file, ".zdebug_frame", &header));
    return has_frames ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

Dwarf_CFI *binary_debug_frames(struct binary *binary)
{
    if (!binary->frames_owner)
        binary->frames_owner = open_if_it_has_frames(binary->file);
    if (!binary->frames_owner)
        binary->frames_owner = open_if_it_has_frames(debug_file_of(binary));
    return binary->frames_owner ? dwarf_getcfi(binary->frames_owner) : NULL;
}
