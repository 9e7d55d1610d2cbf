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
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        Elf64_Sym symbol;
        struct cursor entry = elf_file_at(file, symbols + ELF64_R_SYM(relocation.r_info) * sizeof(symbol));
        if (!cursor_read(&entry, &symbol, sizeof(symbol)) || ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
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
