// An ELF file of any class and machine, mapped to read.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

#include <gelf.h>
#include <sys/stat.h>

struct elf_file {
    char *path;
    Elf *elf;
    const uint8_t *bytes;
    size_t size;
    void *owned_bytes;
    int descriptor; // of a large file that is mapped; else -1
    struct stat status;
    GElf_Ehdr header;
    VECTOR(GElf_Phdr) segments;
    char *build_id; // in hexadecimal; empty if there is none
};

// Opens regular files only, and never blocks.
MUST_CHECK struct error *elf_file_open(const char *path, struct elf_file **out);
// For a file that the user names: also refuses one that is cut off, which would seem to have no sections.
MUST_CHECK struct error *elf_file_open_whole(const char *path, struct elf_file **out);
// Takes over `bytes`, which came from malloc.
MUST_CHECK struct error *elf_file_from_memory(const char *name, void *bytes, size_t size, struct elf_file **out);
void elf_file_destroy(struct elf_file *file);
SCOPE_DESTROYS(elf_file)

// Stands in for a missing build id: a hash of the size and the time of the last change. Zero if there is a build id.
uint64_t elf_file_stamp(const struct elf_file *file);

// A large file's names fill megabytes, and the kernel maps many pages around each that is touched. The first of these
// gives back all pages, which stay readable. The second copies a string without touching any; it is NULL unless `text`
// lies in a large file. The caller frees it.
void elf_file_forget_pages(const struct elf_file *file);
char *elf_file_copy_text(const struct elf_file *file, const char *text);

// NULL if there is none.
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
// Empty if the section is absent or has no contents in the file.
struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name);
// What the loader puts at `address`, up to the end of the segment's part in the file.
struct cursor elf_file_at(const struct elf_file *file, uint64_t address);

// The value of the first dynamic entry with this tag, or zero.
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);
// The strings of all dynamic entries with this tag, such as DT_NEEDED. They live as long as the file.
void elf_file_dynamic_strings(const struct elf_file *file, int64_t tag, string_vector *out);

struct elf_symbols {
    Elf_Data *table;
    const char *strings;
    size_t count, strings_size;
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. The count is zero if the file has no such table.
struct elf_symbols elf_file_symbols(const struct elf_file *file, uint32_t type);
// Returns the symbol's name, which is empty if it has none or is damaged.
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *out);
