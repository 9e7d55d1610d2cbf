#include "symbols/elf_file.h"

#include "base/file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <xxhash.h>

enum { LARGE_FILE = 8 << 20, DESCRIPTOR_LIMIT = 128 }; // the latter leaves enough for all else

static char *read_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t found = dwelf_elf_gnu_build_id(elf, &bytes);
    size_t size = (size_t)MAX(found, 0);
    char *text = NEW_ARRAY(char, size * 2 + 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    return text;
}

static bool is_past_end(const struct elf_file *file, uint64_t offset, size_t size)
{
    return offset > file->size || size > file->size - offset;
}

static struct error *cut_off(const struct elf_file *file, const char *table)
{
    return error_new("%s: it is cut off after byte %zu, before the end of its table of %s", file->path, file->size,
                     table);
}

static struct error *read_headers(struct elf_file *file)
{
    size_t count = 0;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
        return error_new("%s: not an ELF file", file->path);
    file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    if (!gelf_getehdr(file->elf, &file->header) || elf_getphdrnum(file->elf, &count) != 0)
        return is_past_end(file, file->header.e_phoff, (size_t)file->header.e_phnum * file->header.e_phentsize)
                   ? cut_off(file, "segments")
                   : error_new("%s: damaged ELF header: %s", file->path, elf_errmsg(-1));
    for (GElf_Phdr segment;
         file->segments.count < count && gelf_getphdr(file->elf, (int)file->segments.count, &segment);)
        vector_push(&file->segments, segment);
    file->build_id = read_build_id(file->elf);
    return NULL;
}

static struct elf_file *create(const char *path)
{
    struct elf_file *file = NEW(struct elf_file);
    file->path = memory_require(strdup(path));
    file->descriptor = -1;
    elf_version(EV_CURRENT);
    return file;
}

struct error *elf_file_open(const char *path, struct elf_file **out)
{
    SCOPED(elf_file) struct elf_file *file = create(path);
    SCOPED(descriptor) int descriptor = -1;
    TRY(file_open_regular(path, &file->status, &descriptor));
    file->elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    TRY(read_headers(file));
    elf_cntl(file->elf, ELF_C_FDDONE);
    // Where libelf could not map the file, it has read the header to a place of its own.
    bool is_mapped = (const uint8_t *)elf_getident(file->elf, NULL) == file->bytes;
    if (is_mapped && file->size >= LARGE_FILE && descriptor < DESCRIPTOR_LIMIT) {
        file->descriptor = descriptor;
        descriptor = -1;
    }
    *out = MOVE(file);
    return NULL;
}

struct error *elf_file_open_whole(const char *path, struct elf_file **out)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    const GElf_Ehdr *header = &file->header;
    if (is_past_end(file, header->e_shoff, (size_t)header->e_shnum * header->e_shentsize))
        return cut_off(file, "sections");
    *out = MOVE(file);
    return NULL;
}

struct error *elf_file_from_memory(const char *name, void *bytes, size_t size, struct elf_file **out)
{
    SCOPED(elf_file) struct elf_file *file = create(name);
    file->owned_bytes = bytes;
    file->elf = elf_memory(bytes, size);
    TRY(read_headers(file));
    *out = MOVE(file);
    return NULL;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    descriptor_leave_scope(&file->descriptor);
    vector_fini(&file->segments);
    free(file->owned_bytes);
    free(file->build_id);
    free(file->path);
    free(file);
}

uint64_t elf_file_stamp(const struct elf_file *file)
{
    const int64_t facts[] = {file->status.st_size, file->status.st_mtim.tv_sec, file->status.st_mtim.tv_nsec};
    return *file->build_id ? 0 : XXH3_64bits(facts, sizeof(facts)) | 1;
}

void elf_file_forget_pages(const struct elf_file *file)
{
    if (file && file->descriptor >= 0)
        file_map_forget(&(struct file_map){file->bytes, file->size}, 0, 0);
}

char *elf_file_copy_text(const struct elf_file *file, const char *text)
{
    char bytes[512];
    size_t offset = file && file->descriptor >= 0 ? (uintptr_t)text - (uintptr_t)file->bytes : SIZE_MAX;
    if (!file || offset >= file->size)
        return NULL;
    ssize_t size = pread(file->descriptor, bytes, sizeof(bytes), (off_t)offset);
    return memory_require(strdup(size > 0 && memchr(bytes, '\0', (size_t)size) ? bytes : text));
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    vector_each (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names = 0;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *own = gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (own && strcmp(own, name) == 0)
            return section;
    }
    return NULL;
}

static struct cursor file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size)
        return cursor_over(NULL, 0);
    return cursor_over(file->bytes + offset, MIN(size, file->size - offset));
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    if (!elf_file_section(file, name, &header) || header.sh_type == SHT_NOBITS)
        return cursor_over(NULL, 0);
    return file_range(file, header.sh_offset, header.sh_size);
}

struct cursor elf_file_at(const struct elf_file *file, uint64_t address)
{
    vector_each (segment, &file->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
            return file_range(file, segment->p_offset + offset, segment->p_filesz - offset);
    }
    return cursor_over(NULL, 0);
}

static struct cursor dynamic_entries(const struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    return segment ? file_range(file, segment->p_offset, segment->p_filesz) : cursor_over(NULL, 0);
}

static bool next_dynamic(const struct elf_file *file, struct cursor *entries, int64_t tag, uint64_t *value)
{
    size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    for (uint64_t own; (own = cursor_unsigned(entries, word)) != DT_NULL;) {
        *value = cursor_unsigned(entries, word);
        if (own == (uint64_t)tag)
            return true;
    }
    return false;
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
    struct cursor entries = dynamic_entries(file);
    uint64_t value = 0;
    return next_dynamic(file, &entries, tag, &value) ? value : 0;
}

void elf_file_dynamic_strings(const struct elf_file *file, int64_t tag, string_vector *out)
{
    struct cursor entries = dynamic_entries(file);
    for (uint64_t offset = 0; next_dynamic(file, &entries, tag, &offset);) {
        struct cursor text = elf_file_at(file, elf_file_dynamic(file, DT_STRTAB) + offset);
        vector_push(out, cursor_string(&text));
    }
}

struct elf_symbols elf_file_symbols(const struct elf_file *file, uint32_t type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        Elf_Data *strings = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);
        const char *end = strings && strings->d_buf ? memrchr(strings->d_buf, '\0', strings->d_size) : NULL;
        if (table && end)
            return (struct elf_symbols){
                .table = table,
                .count = table->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT),
                .strings = strings->d_buf,
                .strings_size = (size_t)(end - (const char *)strings->d_buf),
            };
    }
    return (struct elf_symbols){0};
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *out)
{
    *out = (GElf_Sym){0};
    if (index >= symbols->count || !gelf_getsym(symbols->table, (int)index, out) ||
        out->st_name >= symbols->strings_size)
        return "";
    return symbols->strings + out->st_name;
}
