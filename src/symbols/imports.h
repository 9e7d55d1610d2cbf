// The slots that the loader fills with the addresses of functions, in an x86-64 file.
#pragma once

#include "symbols/elf_file.h"

struct import {
    uint64_t slot;
    const char *name; // lives as long as the file
    bool is_defined;  // by the file itself, though another may take its place
};

typedef VECTOR(struct import) import_vector;

void imports_read(const struct elf_file *file, import_vector *out);
