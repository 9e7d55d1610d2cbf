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

struct debug_info *binary_debug_info(struct binary *binary)
{
    if (!binary->has_sought_info)
        binary->info = debug_info_create(binary->file, debug_file_of(binary));
    binary->has_sought_info = true;
    return binary->info;
}
