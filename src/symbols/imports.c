#include "symbols/imports.h"

static void read_relocations(const struct elf_file *file, int64_t start_tag, int64_t size_tag, size_t skipped,
                             import_vector *out)
{
    uint64_t symbols = elf_file_dynamic(file, DT_SYMTAB), strings = elf_file_dynamic(file, DT_STRTAB);
    struct cursor segment = elf_file_at(file, elf_file_dynamic(file, start_tag));
    struct cursor table = cursor_take(&segment, elf_file_dynamic(file, size_tag));
    cursor_take(&table, skipped * sizeof(Elf64_Rela));
    for (Elf64_Rela relocation; cursor_read(&table, &relocation, sizeof(relocation));) {
        uint64_t type = ELF64_R_TYPE(relocation.r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_AARCH64_JUMP_SLOT)
            continue;
        Elf64_Sym symbol;
        struct cursor slot = elf_file_at(file, relocation.r_offset);
        struct cursor entry = elf_file_at(file, symbols + ELF64_R_SYM(relocation.r_info) * sizeof(symbol));
        if (!cursor_left(&slot) || !cursor_read(&entry, &symbol, sizeof(symbol)) ||
            ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
            continue;
        struct cursor name = elf_file_at(file, strings + symbol.st_name);
        vector_push(out, (struct import){relocation.r_offset, cursor_string(&name), symbol.st_shndx != SHN_UNDEF});
    }
}

void imports_read(const struct elf_file *file, import_vector *out)
{
    read_relocations(file, DT_JMPREL, DT_PLTRELSZ, 0, out);
    read_relocations(file, DT_RELA, DT_RELASZ, elf_file_dynamic(file, DT_RELACOUNT), out);
}

struct exports exports_of(const struct elf_file *file)
{
    uint64_t address = elf_file_dynamic(file, DT_GNU_HASH);
    struct cursor table = address ? elf_file_at(file, address) : cursor_over(NULL, 0);
    uint64_t bucket_count = cursor_u32(&table);
    struct exports exports = {.first_symbol = cursor_u32(&table)};
    uint64_t filter_words = cursor_u32(&table);
    cursor_take(&table, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    exports.buckets = cursor_take(&table, bucket_count * sizeof(uint32_t));
    exports.chains = table;
    exports.symbols = elf_file_at(file, elf_file_dynamic(file, DT_SYMTAB));
    exports.strings = elf_file_at(file, elf_file_dynamic(file, DT_STRTAB));
    address = elf_file_dynamic(file, DT_VERSYM);
    exports.versions = address ? elf_file_at(file, address) : cursor_over(NULL, 0);
    return exports;
}

static struct cursor from_offset(struct cursor in, uint64_t offset)
{
    cursor_take(&in, offset);
    return in;
}

bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *out)
{
    size_t bucket_count = cursor_left(&exports->buckets) / sizeof(uint32_t);
    if (!bucket_count)
        return false;
    uint32_t hash = (uint32_t)elf_gnu_hash(name);
    struct cursor bucket = from_offset(exports->buckets, hash % bucket_count * sizeof(uint32_t));
    uint64_t index = cursor_u32(&bucket);
    if (!index || index < exports->first_symbol)
        return false;
    struct cursor chain = from_offset(exports->chains, (index - exports->first_symbol) * sizeof(uint32_t));
    // The low bit of a link ends its chain.
    for (uint32_t link = 0; !(link & 1) && !chain.failed; index++) {
        link = cursor_u32(&chain);
        struct cursor symbol = from_offset(exports->symbols, index * sizeof(*out));
        if ((link | 1) != (hash | 1) || !cursor_read(&symbol, out, sizeof(*out)) || out->st_shndx == SHN_UNDEF)
            continue;
        struct cursor own = from_offset(exports->strings, out->st_name);
        struct cursor version = from_offset(exports->versions, index * sizeof(Elf64_Versym));
        bool is_hidden = cursor_unsigned(&version, sizeof(Elf64_Versym)) >> 15;
        if (!is_hidden && strcmp(cursor_string(&own), name) == 0)
            return true;
    }
    return false;
}
