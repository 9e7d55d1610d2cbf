#include "symbols/dso.h"

#include "symbols/dso_search.h"
#include "symbols/kernel_symbols.h"
#include "symbols/plt.h"
#include "symbols/symbol_lists.h"

static struct error *check_path(const char *option, const char *path, bool is_folder)
{
    struct stat status;
    if (path && stat(path, &status) != 0)
        return error_system("%s: %s", option, path);
    if (path && S_ISDIR(status.st_mode) != is_folder)
        return error_new("%s: %s is %s folder", option, path, is_folder ? "not a" : "a");
    return NULL;
}

struct error *dsos_create(const struct symbol_options *options, struct dsos **out)
{
    TRY(check_path("--symfs", options->symfs, true));
    TRY(check_path("--kallsyms", options->kallsyms, false));
    TRY(check_path("--vmlinux", options->vmlinux, false));
    vector_each (folder, &options->symdirs)
        TRY(check_path("--symdir", *folder, true));
    struct dsos *dsos = *out = NEW(struct dsos);
    dsos->options = *options;
    dsos->kernel = dsos_get(dsos, KERNEL_DSO_PATH, "", DSO_KERNEL);
    return NULL;
}

void dsos_destroy(struct dsos *dsos)
{
    if (!dsos)
        return;
    vector_each (dso, &dsos->list) {
        binary_destroy((*dso)->binary);
        symbol_table_fini(&(*dso)->stored);
        symbol_table_fini(&(*dso)->listed);
        free(*dso);
    }
    vector_fini(&dsos->list);
    vector_fini(&dsos->remarks);
    vector_fini(&dsos->indexed_paths);
    interner_fini(&dsos->keys);
    interner_fini(&dsos->indexed);
    string_pool_fini(&dsos->pool);
    free(dsos->kernel_text);
    kernel_symbols_destroy(dsos->kernel_symbols);
    free(dsos);
}

bool build_ids_match(const char *a, const char *b)
{
    for (int digits = 40; digits--;)
        if ((*a ? *a++ : '0') != (*b ? *b++ : '0'))
            return false;
    return true;
}

static struct dso *get_by_key(struct dsos *dsos, const char *key, enum dso_kind kind)
{
    uint32_t id = interner_add(&dsos->keys, key);
    if (id == dsos->list.count) {
        const char *kept = dsos->keys.strings.items[id];
        **vector_push(&dsos->list, NEW(struct dso)) =
            (struct dso){.id = id, .key = kept, .path = kept, .build_id = "", .kind = kind};
    }
    return dsos->list.items[id];
}

struct dso *dsos_get(struct dsos *dsos, const char *path, const char *build_id, enum dso_kind kind)
{
    struct dso *dso = get_by_key(dsos, path, kind);
    if (*build_id && *dso->build_id && !build_ids_match(build_id, dso->build_id)) {
        // The file was replaced while the recording ran.
        SCOPED(memory) char *key = memory_format("%s [%s]", path, build_id);
        const char *shared_path = dso->path;
        dso = get_by_key(dsos, key, kind);
        dso->path = shared_path;
    }
    if (*build_id && !*dso->build_id)
        dso->build_id = string_pool_add(&dsos->pool, build_id);
    return dso;
}

struct binary *dsos_binary(struct dsos *dsos, struct dso *dso)
{
    if (!dso->has_sought_binary && dso->kind <= DSO_ELF)
        dso->binary = dso_search(dsos, dso);
    dso->has_sought_binary = true;
    return dso->binary;
}

static uint64_t elf_address(const struct elf_file *file, const struct mapping *mapping, uint64_t address)
{
    enum { PAGE_MASK = 4095 };
    uint64_t offset = address - mapping->start + mapping->offset;
    const GElf_Phdr *code = NULL;
    vector_each (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (offset - segment->p_offset < segment->p_filesz)
            return offset - segment->p_offset + segment->p_vaddr;
        code = code ? code : segment;
    }
    if (!code)
        return offset;
    // A file of debug information has no code, and so no offsets for it.
    bool is_hollow = code->p_filesz < code->p_memsz && !(code->p_flags & PF_W);
    return is_hollow ? address - mapping->start + (code->p_vaddr & ~(uint64_t)PAGE_MASK)
                     : offset - code->p_offset + code->p_vaddr;
}

bool dsos_elf_address(struct dsos *dsos, const struct mapping *mapping, uint64_t address, uint64_t *out)
{
    struct dso *dso = mapping->dso;
    const struct binary *binary = dsos_binary(dsos, dso);
    if (!binary || dso->kind == DSO_MODULE)
        return false;
    *out = dso->kind == DSO_KERNEL ? address - kernel_symbols_shift(dsos)
           : mapping->is_absolute  ? address
                                   : elf_address(binary->file, mapping, address);
    return true;
}

uint64_t dsos_file_address(struct dsos *dsos, const struct mapping *mapping, uint64_t address)
{
    const struct dso *dso = mapping->dso;
    uint64_t into = address - mapping->start, in_file = 0;
    if (mapping->is_absolute || dso->kind == DSO_JIT)
        return address;
    if (dso->kind == DSO_KERNEL)
        return dsos->options.vmlinux && dsos_elf_address(dsos, mapping, address, &in_file) ? in_file : address;
    if (dso->kind == DSO_MODULE)
        return into - dso->stored_offset + dso->stored_address;
    if (dso->is_stored && dso->kind == DSO_ELF)
        return into + dso->stored_address + (dso->has_stored_offset ? mapping->offset - dso->stored_offset : 0);
    return dsos_elf_address(dsos, mapping, address, &in_file) ? in_file : into + mapping->offset;
}

static bool share_section(const struct elf_file *file, uint64_t low, uint64_t high)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            low - header.sh_addr < header.sh_size)
            return high - header.sh_addr < header.sh_size;
    return false;
}

static const struct symbol *find_in_file(struct dsos *dsos, struct dso *dso, uint64_t address, uint64_t *into)
{
    if (!dso->has_read_listed) {
        plt_read_symbols(dso->binary->file, &dsos->pool, &dso->listed);
        binary_symbols(dso->binary);
        binary_forget_pages(dso->binary);
    }
    dso->has_read_listed = true;
    const struct symbol *symbol = symbol_table_covering(&dso->listed, address, into);
    symbol = symbol ? symbol : symbol_table_covering(binary_symbols(dso->binary), address, into);
    return symbol && (symbol->size || share_section(dso->binary->file, symbol->address, address)) ? symbol : NULL;
}

const struct symbol *dsos_symbol(struct dsos *dsos, const struct mapping *mapping, uint64_t address, uint64_t *into)
{
    struct dso *dso = mapping->dso;
    if (dso->kind == DSO_KERNEL)
        return kernel_symbols_find(dsos, address, into);
    const struct symbol *symbol = symbol_table_covering(&dso->stored, dsos_file_address(dsos, mapping, address), into);
    if (symbol)
        return symbol;
    if (dso->kind == DSO_MODULE)
        return kernel_symbols_find(dsos, address, into);
    if (dso->kind == DSO_JIT) {
        // What was hit is stored, and a map file that is here now may be another process's.
        if (!dso->has_read_listed && !dso->is_stored) {
            SCOPED(memory) char *text = dso_search_jit_text(dsos, dso);
            symbol_list_read_jit(text, &dsos->pool, &dso->listed);
        }
        dso->has_read_listed = true;
        return symbol_table_covering(&dso->listed, address, into);
    }
    uint64_t in_file = 0;
    return dsos_elf_address(dsos, mapping, address, &in_file) ? find_in_file(dsos, dso, in_file, into) : NULL;
}

char *dso_copy_name(const struct dso *dso, const char *name)
{
    char *copy = dso->binary ? binary_copy_text(dso->binary, name) : NULL;
    return copy ? copy : memory_require(strdup(name));
}
