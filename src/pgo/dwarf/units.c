#include "pgo/dwarf/units.h"

#include "pgo/dwarf/entries.h"

#include <dwarf.h>
#include <zstd.h>

enum { COMPRESSED_BY_ZSTD = 2, PACKING_RATIO_LIMIT = 1032 }; // the most that zlib reaches

struct unit_range {
    uint64_t start, end;
    size_t unit;
};

struct dwarf {
    const struct elf_file *file;
    struct dwarf_sections sections;
    VECTOR(struct dwarf_unit) units;
    VECTOR(struct unit_range) ranges; // by start; clang leaves out .debug_aranges
    struct dwarf_sections package;
    struct cursor package_index;
    VECTOR(struct dwarf_unit *) split_units;
    VECTOR(struct elf_file *) split_files;
    VECTOR(void *) unpacked;
    struct error *failure; // to unpack a section
};

// ---- Sections ----

static struct cursor unpack_zstd(struct dwarf *dwarf, struct cursor packed, size_t size)
{
    cursor_take(&packed, sizeof(Elf64_Chdr));
    if (size / PACKING_RATIO_LIMIT > cursor_left(&packed))
        return cursor_over(NULL, 0);
    void *bytes = *vector_push(&dwarf->unpacked, memory_zeroed(size, 1));
    bool is_whole = ZSTD_decompress(bytes, size, packed.at, cursor_left(&packed)) == size;
    return is_whole ? cursor_over(bytes, size) : cursor_over(NULL, 0);
}

static struct cursor read_section(struct dwarf *dwarf, const struct elf_file *file, const char *kind, bool is_split)
{
    SCOPED(memory) char *name = memory_format(".debug_%s%s", kind, is_split ? ".dwo" : "");
    GElf_Shdr header;
    GElf_Chdr compression;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (section && (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression)) {
        bool is_zstd = compression.ch_type == COMPRESSED_BY_ZSTD;
        struct cursor bytes = is_zstd ? unpack_zstd(dwarf, elf_file_section_bytes(file, name), compression.ch_size)
                                      : cursor_over(NULL, 0);
        bool has_failed = is_zstd ? cursor_left(&bytes) != compression.ch_size : elf_compress(section, 0, 0) < 0;
        if (has_failed && !dwarf->failure)
            dwarf->failure =
                error_new("%s: its section %s does not unpack to the size that it states", file->path, name);
        if (has_failed || is_zstd)
            return bytes;
    }
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

// Those that a split unit does not have are the binary's.
static struct dwarf_sections read_sections(struct dwarf *dwarf, const struct elf_file *file, bool is_split)
{
    struct dwarf_sections sections = dwarf->sections;
    sections.info = read_section(dwarf, file, "info", is_split);
    sections.abbrev = read_section(dwarf, file, "abbrev", is_split);
    sections.str = read_section(dwarf, file, "str", is_split);
    sections.str_offsets = read_section(dwarf, file, "str_offsets", is_split);
    sections.rnglists = read_section(dwarf, file, "rnglists", is_split);
    if (is_split)
        return sections;
    sections.addr = read_section(dwarf, file, "addr", false);
    sections.ranges = read_section(dwarf, file, "ranges", false);
    sections.line = read_section(dwarf, file, "line", false);
    sections.line_str = read_section(dwarf, file, "line_str", false);
    return sections;
}

// ---- Units ----

struct cursor dwarf_take_table(struct cursor *in, uint8_t *offset_size)
{
    uint64_t length = cursor_u32(in);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return cursor_take(in, length == UINT32_MAX ? cursor_u64(in) : length);
}

static void unit_fini(struct dwarf_unit *unit)
{
    vector_fini(&unit->abbreviations);
    vector_fini(&unit->fields);
}

// Takes the next unit, and reads its first entry. False if it is damaged or holds only a type.
static bool take_unit(struct dwarf *dwarf, const struct dwarf_sections *sections, struct cursor *in,
                      struct dwarf_unit *unit, struct dwarf_entry *root)
{
    *unit = (struct dwarf_unit){dwarf, *sections, in->at};
    struct cursor own = dwarf_take_table(in, &unit->offset_size);
    unit->version = (uint8_t)cursor_unsigned(&own, 2);
    uint8_t type = unit->version >= 5 ? cursor_u8(&own) : DW_UT_compile;
    unit->address_size = unit->version >= 5 ? cursor_u8(&own) : 0;
    unit->unread_abbreviations = dwarf_from(sections->abbrev, cursor_unsigned(&own, unit->offset_size));
    unit->address_size = unit->version >= 5 ? unit->address_size : cursor_u8(&own);
    unit->has_split_id = type == DW_UT_skeleton || type == DW_UT_split_compile;
    unit->split_id = unit->has_split_id ? cursor_u64(&own) : 0;
    unit->entries = own;
    if (unit->version < 2 || unit->version > 5 || unit->address_size > sizeof(uint64_t) || !unit->address_size ||
        type == DW_UT_type || type == DW_UT_split_type || !dwarf_read_entry(unit, &own, root)) {
        unit_fini(unit);
        return false;
    }
    if (root->values[VALUE_SPLIT_ID].form) {
        unit->split_id = root->values[VALUE_SPLIT_ID].number;
        unit->has_split_id = true;
    }
    return true;
}

static void add_unit(struct dwarf *dwarf, struct dwarf_unit *unit, const struct dwarf_entry *root)
{
    unit->addr_base = root->values[VALUE_ADDR_BASE].number;
    unit->str_offsets_base = root->values[VALUE_STR_OFFSETS_BASE].number;
    unit->ranges_base = root->values[VALUE_RNGLISTS_BASE].number;
    unit->base_address = dwarf_address(unit, root->values[VALUE_LOW]);
    SCOPED(vector) dwarf_range_vector ranges = {0};
    dwarf_entry_ranges(unit, root, &ranges);
    vector_each (range, &ranges)
        vector_push(&dwarf->ranges, (struct unit_range){range->start, range->end, dwarf->units.count});
    vector_push(&dwarf->units, *unit);
}

// Of ranges that start together, a search finds the last, which should be that of the first unit.
static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *first = left, *second = right;
    return first->start != second->start ? COMPARE(first->start, second->start) : COMPARE(second->unit, first->unit);
}

static struct error *open_package(struct dwarf *dwarf, const char *path)
{
    struct elf_file *file = NULL;
    TRY(elf_file_open_whole(path, &file));
    vector_push(&dwarf->split_files, file);
    dwarf->package = read_sections(dwarf, file, true);
    dwarf->package_index = read_section(dwarf, file, "cu_index", false);
    return cursor_left(&dwarf->package_index) ? NULL : error_new("%s: not a package of split DWARF", path);
}

struct error *dwarf_create(const struct elf_file *file, const char *package_path, struct dwarf **out)
{
    SCOPED(dwarf) struct dwarf *dwarf = NEW(struct dwarf);
    dwarf->file = file;
    dwarf->sections = read_sections(dwarf, file, false);
    for (struct cursor in = dwarf->sections.info; cursor_left(&in);) {
        struct dwarf_unit unit;
        struct dwarf_entry root;
        if (take_unit(dwarf, &dwarf->sections, &in, &unit, &root))
            add_unit(dwarf, &unit, &root);
    }
    vector_sort(&dwarf->ranges, compare_ranges);
    if (package_path)
        TRY(open_package(dwarf, package_path));
    TRY(MOVE(dwarf->failure));
    *out = dwarf->ranges.count ? MOVE(dwarf) : NULL;
    return NULL;
}

void dwarf_destroy(struct dwarf *dwarf)
{
    vector_each (unit, &dwarf->units)
        unit_fini(unit);
    vector_each (unit, &dwarf->split_units) {
        unit_fini(*unit);
        free(*unit);
    }
    vector_each (file, &dwarf->split_files)
        elf_file_destroy(*file);
    vector_each (bytes, &dwarf->unpacked)
        free(*bytes);
    vector_fini(&dwarf->units);
    vector_fini(&dwarf->ranges);
    vector_fini(&dwarf->split_units);
    vector_fini(&dwarf->split_files);
    vector_fini(&dwarf->unpacked);
    error_destroy(dwarf->failure);
    free(dwarf);
}

size_t dwarf_unit_count(const struct dwarf *dwarf)
{
    return dwarf->units.count;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, size_t index)
{
    return &dwarf->units.items[index];
}

bool dwarf_find_unit(const struct dwarf *dwarf, uint64_t address, size_t *index)
{
    size_t after = vector_count_up_to(&dwarf->ranges, start, address);
    *index = after ? dwarf->ranges.items[after - 1].unit : 0;
    return after && address < dwarf->ranges.items[after - 1].end;
}

struct dwarf_unit *dwarf_unit_holding(struct dwarf *dwarf, uint64_t offset)
{
    const uint8_t *at = dwarf_from(dwarf->sections.info, offset).at;
    size_t after = vector_count_up_to(&dwarf->units, start, at);
    return after && at < dwarf->units.items[after - 1].entries.end ? &dwarf->units.items[after - 1] : NULL;
}

// ---- Split units ----

// The package's row for a unit, from one on; zero if it has none.
static uint64_t find_row(struct cursor ids, struct cursor rows, uint64_t id)
{
    uint64_t slots = cursor_left(&ids) / sizeof(uint64_t), slot = id;
    for (uint64_t tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
        struct cursor own = dwarf_from(ids, (slot & (slots - 1)) * 8), row = dwarf_from(rows, (slot & (slots - 1)) * 4);
        uint32_t number = cursor_u32(&row);
        if (!number || cursor_u64(&own) == id)
            return number;
    }
    return 0;
}

// Cuts the package's sections down to one unit's part of them.
static bool find_in_package(const struct dwarf *dwarf, uint64_t id, struct dwarf_sections *out)
{
    struct cursor index = dwarf->package_index;
    bool has_rnglists = (uint16_t)cursor_u32(&index) >= 5;
    uint64_t columns = cursor_u32(&index), row_count = cursor_u32(&index), slots = cursor_u32(&index);
    struct cursor ids = cursor_take(&index, slots * 8);
    uint64_t row = find_row(ids, cursor_take(&index, slots * 4), id);
    struct cursor kinds = cursor_take(&index, columns * 4);
    struct cursor offsets = dwarf_from(index, (row - 1) * columns * 4);
    struct cursor sizes = dwarf_from(offsets, row_count * columns * 4);
    *out = dwarf->package;
    while (row && cursor_left(&kinds)) {
        uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        struct cursor *section = kind == DW_SECT_INFO                       ? &out->info
                                 : kind == DW_SECT_ABBREV                   ? &out->abbrev
                                 : kind == DW_SECT_STR_OFFSETS              ? &out->str_offsets
                                 : kind == DW_SECT_RNGLISTS && has_rnglists ? &out->rnglists
                                                                            : NULL;
        if (section) {
            struct cursor rest = dwarf_from(*section, offset);
            *section = cursor_take(&rest, size);
        }
    }
    return row;
}

static struct dwarf_unit *find_split_unit(const struct dwarf_unit *skeleton, const struct dwarf_entry *skeleton_root,
                                          const struct dwarf_sections *sections)
{
    struct dwarf_unit unit;
    struct dwarf_entry root;
    for (struct cursor in = sections->info; cursor_left(&in);) {
        if (!take_unit(skeleton->dwarf, sections, &in, &unit, &root))
            continue;
        if (unit.split_id != skeleton->split_id) {
            unit_fini(&unit);
            continue;
        }
        // A split unit names no bases: its lists start right after their headers.
        bool has_headers = unit.version >= 5;
        unit.addr_base = skeleton->addr_base;
        unit.base_address = skeleton->base_address;
        unit.str_offsets_base = has_headers ? 2U * unit.offset_size : 0;
        unit.ranges_base =
            has_headers ? 2U * unit.offset_size + 4 : skeleton_root->values[VALUE_SPLIT_RANGES_BASE].number;
        return memcpy(*vector_push(&skeleton->dwarf->split_units, NEW(struct dwarf_unit)), &unit, sizeof(unit));
    }
    return NULL;
}

// Frees `path`.
static struct dwarf_unit *look_in_file(const struct dwarf_unit *skeleton, const struct dwarf_entry *root, char *path)
{
    struct elf_file *file = NULL;
    error_destroy(elf_file_open(path, &file));
    free(path);
    if (!file)
        return NULL;
    vector_push(&skeleton->dwarf->split_files, file);
    struct dwarf_sections sections = read_sections(skeleton->dwarf, file, true);
    return find_split_unit(skeleton, root, &sections);
}

struct error *dwarf_unit_contents(struct dwarf_unit *unit, struct dwarf_unit **out)
{
    struct dwarf_entry root;
    struct cursor in = unit->entries;
    *out = unit;
    if (!unit->has_split_id || !dwarf_read_entry(unit, &in, &root))
        return NULL;
    const char *name = dwarf_text(unit, root.values[VALUE_SPLIT_NAME]);
    const char *folder = dwarf_text(unit, root.values[VALUE_FOLDER]), *binary = unit->dwarf->file->path;
    if (!name)
        return NULL;
    folder = folder && *name != '/' ? folder : "";
    struct dwarf_sections sections;
    *out = find_in_package(unit->dwarf, unit->split_id, &sections) ? find_split_unit(unit, &root, &sections) : NULL;
    if (!*out)
        *out = look_in_file(unit, &root, memory_format("%s%s%s", folder, *folder ? "/" : "", name));
    if (!*out)
        *out = look_in_file(unit, &root,
                            memory_format("%.*s%s", (int)(basename(binary) - binary), binary, basename(name)));
    TRY(MOVE(unit->dwarf->failure));
    return *out ? NULL
                : error_new("%s: part of its debug information is in %s, which is missing or from another build",
                            binary, name);
}
