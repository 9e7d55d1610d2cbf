#include "symbols/symbol_table.h"

static uint32_t rank_of(const char *name, const GElf_Sym *symbol)
{
    uint32_t is_label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
    uint32_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    size_t underscores = strspn(name, "_"), length = strcspn(name, "@");
    return is_label << 30 | is_local << 29 | (uint32_t)MIN(underscores, 3) << 27 | (uint32_t)MIN(length, 1 << 20);
}

static bool is_code_label(const struct elf_file *file, const char *name, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    return name[0] != '$' && name[0] != '.' && gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) &&
           (section.sh_flags & SHF_EXECINSTR) && symbol->st_value - section.sh_addr < section.sh_size;
}

// Returns how many entries the file's table has.
static size_t add_symbols(struct symbol_table *table, const struct elf_file *file, uint32_t table_type)
{
    struct elf_symbols symbols = elf_file_symbols(file, table_type);
    // The low bit of an Arm function's address selects the instruction set.
    uint64_t mask = file->header.e_machine == EM_ARM ? ~1UL : ~0UL;
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, i, &symbol);
        uint8_t type = GELF_ST_TYPE(symbol.st_info);
        if (!*name || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && is_code_label(file, name, &symbol)))
            vector_push(&table->symbols,
                        (struct symbol){symbol.st_value & mask, symbol.st_size, name, type, rank_of(name, &symbol)});
    }
    return symbols.count;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

void symbol_table_sort(struct symbol_table *table)
{
    size_t sorted = 1;
    const struct symbol *symbols = table->symbols.items;
    while (sorted < table->symbols.count && compare_symbols(&symbols[sorted - 1], &symbols[sorted]) <= 0)
        sorted++;
    if (sorted < table->symbols.count)
        vector_sort(&table->symbols, compare_symbols);
}

void symbol_table_init(struct symbol_table *table, const struct elf_file *file, const struct elf_file *debug)
{
    *table = (struct symbol_table){0};
    if (!add_symbols(table, file, SHT_SYMTAB)) {
        add_symbols(table, file, SHT_DYNSYM);
        if (debug)
            add_symbols(table, debug, SHT_SYMTAB);
    }
    symbol_table_sort(table);
}

void symbol_table_fini(struct symbol_table *table)
{
    vector_fini(&table->symbols);
}

const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
    size_t after = vector_count_up_to(&table->symbols, address, address);
    if (!after)
        return NULL;
    const struct symbol *symbol = &table->symbols.items[after - 1];
    while (symbol > table->symbols.items && symbol[-1].address == symbol->address)
        symbol--;
    return symbol;
}
