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

// A radix sort, several times as fast as qsort() on the hundred thousand symbols of a large program.
static void sort_by_address(struct symbol_table *table)
{
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    size_t count = table->symbols.count;
    struct symbol *from = table->symbols.items, *to = NEW_ARRAY(struct symbol, count);
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= from[i].address ^ from->address;
    while (varying) {
        int shift = __builtin_ctzll(varying);
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].address >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].address >> shift) % DIGITS]++] = from[i];
        struct symbol *sorted = to;
        to = from;
        from = sorted;
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    free(to);
    table->symbols.items = from;
    table->symbols.capacity = count;
}

void symbol_table_sort(struct symbol_table *table)
{
    size_t sorted = 1, count = table->symbols.count;
    while (sorted < count && table->symbols.items[sorted - 1].address <= table->symbols.items[sorted].address)
        sorted++;
    if (sorted < count)
        sort_by_address(table);
    struct symbol *symbols = table->symbols.items;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && symbols[end].address == symbols[first].address)
            end++;
        if (end - first > 1)
            qsort(symbols + first, end - first, sizeof(*symbols), compare_symbols);
    }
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

const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address, uint64_t *into)
{
    const struct symbol *best = symbol_table_before(table, address);
    if (!best)
        return NULL;
    const struct symbol *next = best, *end = table->symbols.items + table->symbols.count;
    uint64_t size = 0;
    for (; next < end && next->address == best->address; next++)
        size = MAX(size, next->size);
    *into = address - best->address;
    return (size ? *into < size : next < end) ? best : NULL;
}
