#include "symbols/symbol_table.h"

#include "base/radix.h"

static uint32_t rank_of(const GElf_Sym *symbol)
{
    uint32_t is_label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
    return is_label << 1 | (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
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
    vector_reserve(&table->symbols, symbols.count);
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, i, &symbol);
        uint8_t type = GELF_ST_TYPE(symbol.st_info);
        // The names are scattered, and few are ever needed.
        if (!symbol.st_name || symbol.st_name >= symbols.strings_size || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && is_code_label(file, name, &symbol)))
            vector_push(&table->symbols,
                        (struct symbol){symbol.st_value & mask, symbol.st_size, name, type, rank_of(&symbol)});
    }
    return symbols.count;
}

// Among aliases, people know the short name with few underscores before it.
static size_t oddity_of(const char *name)
{
    return MIN(strspn(name, "_"), 3) << 32 | (size_t)(strchrnul(name, '@') - name);
}

static int compare_aliases(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    size_t first = oddity_of(a->name), second = oddity_of(b->name);
    return first != second ? COMPARE(first, second) : strcmp(a->name, b->name);
}

static void sort_by_address(struct symbol_table *table)
{
    SCOPED(memory) struct symbol *scratch = NEW_ARRAY(struct symbol, table->symbols.count);
    radix_sort(table->symbols.items, scratch, table->symbols.count, sizeof(*scratch));
}

static void make_slices(struct symbol_table *table)
{
    enum { SYMBOLS_IN_SLICE = 4, LEAST_SYMBOLS = 64 };
    const struct symbol *symbols = table->symbols.items;
    size_t count = table->symbols.count;
    table->slices.count = 0;
    if (count < LEAST_SYMBOLS)
        return;
    table->slice_bits = 0;
    while ((symbols[count - 1].address - symbols->address) >> table->slice_bits > count / SYMBOLS_IN_SLICE)
        table->slice_bits++;
    for (size_t i = 0; i < count; i++)
        while (table->slices.count <= (symbols[i].address - symbols->address) >> table->slice_bits)
            vector_push(&table->slices, (uint32_t)i);
    vector_push(&table->slices, (uint32_t)count);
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
            qsort(symbols + first, end - first, sizeof(*symbols), compare_aliases);
    }
    make_slices(table);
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
    vector_fini(&table->slices);
}

static size_t count_up_to(const struct symbol_table *table, uint64_t address)
{
    __auto_type part = table->symbols;
    size_t first = 0;
    if (table->slices.count && address >= part.items->address) {
        size_t slice = MIN((address - part.items->address) >> table->slice_bits, table->slices.count - 2);
        first = table->slices.items[slice];
        part.items += first;
        part.count = table->slices.items[slice + 1] - first;
    } else if (table->slices.count) {
        return 0;
    }
    return first + vector_count_up_to(&part, address, address);
}

const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
    size_t after = count_up_to(table, address);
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
