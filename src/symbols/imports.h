// The slots that the loader fills with the addresses of functions, and where it finds those, in x86-64 files.
// imports_read() also knows the slots of an arm64 file's PLT.
#pragma once

#include "symbols/elf_file.h"

struct import {
    uint64_t slot;
    const char *name; // lives as long as the file
    bool is_defined;  // by the file itself, though another may take its place
};

typedef VECTOR(struct import) import_vector;

void imports_read(const struct elf_file *file, import_vector *out);

// A file's GNU hash table and the symbols that it leads to. All zeroes has no symbols.
struct exports {
    struct cursor buckets, chains, symbols, strings, versions;
    uint32_t first_symbol;
};

struct exports exports_of(const struct elf_file *file);
// Of several versions, the one that new programs get.
bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *out);
