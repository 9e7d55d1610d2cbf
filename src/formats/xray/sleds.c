#include "formats/xray/sleds.h"

#include "base/file.h"
#include "formats/xray/yaml_input.h"

const char *const xray_sled_kind_names[XRAY_SLED_KIND_COUNT] = {"function-enter", "function-exit", "tail-exit",
                                                                "log-args-enter", "custom-event",  "typed-event"};

// ---- YAML ----

struct parse {
    struct xray_sled sled;
    struct xray_map *map;
};

static struct error *read_name(struct yaml_input *input, void *context)
{
    struct parse *parse = context;
    struct cursor name;
    TRY(yaml_input_text(input, "function-name", &name));
    parse->sled.symbol = string_pool_add_sized(&parse->map->pool, (const char *)name.at, cursor_left(&name));
    return NULL;
}

static struct error *read_sled(struct yaml_input *input, void *map)
{
    static const struct yaml_key keys[] = {
        {"id", YAML_SIGNED, YAML_MEMBER(struct parse, sled.id), true},
        {"address", YAML_UNSIGNED, YAML_MEMBER(struct parse, sled.address), true},
        {"function", YAML_UNSIGNED, YAML_MEMBER(struct parse, sled.function), true},
        {"kind", YAML_WORD, YAML_MEMBER(struct parse, sled.kind), true, xray_sled_kind_names, XRAY_SLED_KIND_COUNT},
        {"always-instrument", YAML_BOOLEAN, YAML_MEMBER(struct parse, sled.is_always_instrumented), true},
        {"function-name", YAML_OTHER, .read = read_name},
        {"version", YAML_UNSIGNED, YAML_MEMBER(struct parse, sled.version)},
        {0},
    };
    struct parse parse = {.sled.symbol = "", .map = map};
    TRY(yaml_input_map(input, "a sled", keys, &parse));
    vector_push(&parse.map->sleds, parse.sled);
    return NULL;
}

static struct error *read_yaml(struct xray_map *map, const char *path, int descriptor, uint64_t size)
{
    SCOPED(yaml_input) struct yaml_input input;
    TRY(yaml_input_init(&input, path, descriptor, size, (struct yaml_gap){0}));
    TRY(yaml_input_list(&input, "an instrumentation map that is no ELF file", read_sled, map));
    return yaml_input_end(&input);
}

// ---- ELF ----

// One section of sleds. An object file has one for each function.
struct table {
    const struct elf_file *file;
    size_t index, word_size;
    GElf_Shdr header;
    struct map relocated; // by offset in the section: the address that goes there, plus one
    struct map names;     // by the same, in an object file: the section that the address lies in
};

static void table_fini(struct table *table)
{
    map_fini(&table->relocated);
    map_fini(&table->names);
}
SCOPE_FINISHES(table)

static uint64_t stored_word(const struct table *table, uint64_t offset)
{
    struct cursor in = cursor_over(table->file->bytes + table->header.sh_offset, table->header.sh_size);
    cursor_take(&in, offset);
    uint64_t word = cursor_unsigned(&in, table->word_size);
    bool is_swapped = table->file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    return !is_swapped                        ? word
           : table->word_size == sizeof(word) ? __builtin_bswap64(word)
                                              : __builtin_bswap32((uint32_t)word);
}

// Every relocation of a sled, absolute or relative, of any machine, aims at its symbol plus its addend.
static void apply_relocations(struct table *table, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(table->file->elf, header->sh_link), NULL);
    for (int i = 0; entries; i++) {
        GElf_Rela entry = {0};
        GElf_Rel plain = {0};
        if (header->sh_type == SHT_RELA ? !gelf_getrela(entries, i, &entry) : !gelf_getrel(entries, i, &plain))
            return;
        uint64_t offset = (header->sh_type == SHT_RELA ? entry.r_offset : plain.r_offset) - table->header.sh_addr;
        if (offset >= table->header.sh_size)
            continue;
        if (header->sh_type == SHT_REL)
            entry = (GElf_Rela){plain.r_offset, plain.r_info, (int64_t)stored_word(table, offset)};
        GElf_Sym symbol = {0};
        if (symbols)
            gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol);
        uint64_t address = symbol.st_value + (uint64_t)entry.r_addend;
        if (address != UINT64_MAX && !map_get(&table->relocated, offset)) {
            *map_put(&table->relocated, offset) = address + 1;
            *map_put(&table->names, offset) = symbol.st_shndx + 1UL;
        }
    }
}

static uint64_t address_at(const struct table *table, uint64_t offset, uint8_t version)
{
    uint64_t relocated = map_get(&table->relocated, offset);
    uint64_t address = relocated      ? relocated - 1
                       : version >= 2 ? table->header.sh_addr + offset + stored_word(table, offset)
                                      : stored_word(table, offset);
    return address & UINT64_MAX >> (64 - 8 * table->word_size);
}

struct elf_reading {
    struct xray_map *map;
    const struct elf_file *file;
    struct map relocations; // of an object file: by the section that they apply to, their own
    VECTOR(Elf_Scn *) dynamic_relocations;
    struct elf_symbols symbols;
    struct map object_symbols; // by object_key(), an index plus one
    uint64_t previous;         // the last sled's function, as an object_key()
};

static void elf_reading_fini(struct elf_reading *reading)
{
    map_fini(&reading->relocations);
    vector_fini(&reading->dynamic_relocations);
    map_fini(&reading->object_symbols);
}
SCOPE_FINISHES(elf_reading)

// In an object file, each section has addresses of its own.
static uint64_t object_key(uint64_t section, uint64_t address)
{
    return section << 48 ^ address;
}

static void index_object_symbols(struct elf_reading *reading)
{
    reading->symbols = elf_file_symbols(reading->file, SHT_SYMTAB);
    uint64_t mask = reading->file->header.e_machine == EM_ARM ? ~1UL : ~0UL;
    for (size_t i = 0; i < reading->symbols.count; i++) {
        GElf_Sym symbol;
        if (*elf_symbols_get(&reading->symbols, i, &symbol) && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            *map_put(&reading->object_symbols, object_key(symbol.st_shndx, symbol.st_value & mask)) = i + 1;
    }
}

static void name_sled(struct elf_reading *reading, struct xray_sled *sled, uint64_t key)
{
    if (reading->file->header.e_type == ET_REL) {
        uint64_t index = map_get(&reading->object_symbols, key);
        sled->symbol = index ? elf_symbols_get(&reading->symbols, index - 1, &(GElf_Sym){0}) : "";
        return;
    }
    const struct symbol *symbol = symbol_table_before(binary_symbols(reading->map->binary), sled->function);
    bool is_own = symbol && sled->function - symbol->address < MAX(symbol->size, 1);
    sled->symbol = is_own ? symbol->name : "";
    sled->size = is_own ? (uint32_t)symbol->size : 0;
}

static struct error *read_table(struct elf_reading *reading, struct table *table)
{
    const struct elf_file *file = reading->file;
    size_t entry_size = 4 * table->word_size;
    if (table->header.sh_type == SHT_NOBITS)
        return error_new("%s: its xray_instr_map is left out, as in a separate debug file; name the program",
                         file->path);
    if (table->header.sh_offset > file->size || table->header.sh_size > file->size - table->header.sh_offset ||
        table->header.sh_size % entry_size)
        return error_new("%s: its xray_instr_map is not a whole number of entries within the file", file->path);
    for (uint64_t offset = 0; offset < table->header.sh_size; offset += entry_size) {
        const uint8_t *flags = file->bytes + table->header.sh_offset + offset + 2 * table->word_size;
        if (flags[0] >= XRAY_SLED_KIND_COUNT)
            return error_new("%s: sled %zu has the unknown kind %u", file->path, reading->map->sleds.count, flags[0]);
        struct xray_sled sled = {.address = address_at(table, offset, flags[2]),
                                 .function = address_at(table, offset + table->word_size, flags[2]),
                                 .kind = flags[0],
                                 .version = flags[2],
                                 .is_always_instrumented = flags[1]};
        uint64_t section = file->header.e_type == ET_REL ? map_get(&table->names, offset + table->word_size) - 1 : 0;
        uint64_t key = object_key(section, sled.function);
        bool is_first = !reading->map->sleds.count;
        sled.id = is_first ? 1 : vector_last(&reading->map->sleds)->id + (key != reading->previous);
        reading->previous = key;
        name_sled(reading, &sled, key);
        vector_push(&reading->map->sleds, sled);
    }
    return NULL;
}

static void relocate_by(struct table *table, Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header))
        apply_relocations(table, section, &header);
}

static struct error *read_elf(struct xray_map *map, const struct elf_file *file)
{
    SCOPED(elf_reading) struct elf_reading reading = {.map = map, .file = file};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type != SHT_REL && header.sh_type != SHT_RELA)
            continue;
        if (file->header.e_type == ET_REL)
            *map_put(&reading.relocations, header.sh_info) = elf_ndxscn(section);
        else if (header.sh_flags & SHF_ALLOC)
            vector_push(&reading.dynamic_relocations, section);
    }
    if (file->header.e_type == ET_REL)
        index_object_symbols(&reading);
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (!name || strcmp(name, "xray_instr_map") != 0)
            continue;
        SCOPED(table)
        struct table table = {file, elf_ndxscn(section), file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8, header};
        bool is_within = header.sh_offset <= file->size && header.sh_size <= file->size - header.sh_offset;
        if (is_within && map_get(&reading.relocations, table.index))
            relocate_by(&table, elf_getscn(file->elf, map_get(&reading.relocations, table.index)));
        for (size_t i = 0; is_within && i < reading.dynamic_relocations.count; i++)
            relocate_by(&table, reading.dynamic_relocations.items[i]);
        TRY(read_table(&reading, &table));
    }
    if (!map->sleds.count)
        return error_new("%s: it has no XRay instrumentation map; build it with clang -fxray-instrument", file->path);
    return NULL;
}

struct error *xray_map_init(struct xray_map *map, const char *path)
{
    *map = (struct xray_map){0};
    struct stat status;
    SCOPED(descriptor) int descriptor = -1;
    char magic[SELFMAG] = "";
    TRY(file_open_regular(path, &status, &descriptor));
    TRY(file_read_at(descriptor, path, 0, magic, MIN(sizeof(magic), (size_t)status.st_size)));
    if (memcmp(magic, ELFMAG, SELFMAG) != 0)
        return read_yaml(map, path, descriptor, (uint64_t)status.st_size);
    struct elf_file *file = NULL;
    TRY(elf_file_open_whole(path, &file));
    map->binary = binary_create(file);
    return read_elf(map, file);
}

void xray_map_fini(struct xray_map *map)
{
    vector_fini(&map->sleds);
    if (map->binary)
        binary_destroy(map->binary);
    string_pool_fini(&map->pool);
}
