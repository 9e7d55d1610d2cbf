// The functions that the tracer knows by name.
#pragma once

#include "runtime/protocol.h"
#include "symbols/imports.h"

enum module_kind {
    MODULE_ORDINARY,
    MODULE_LIBC,
    MODULE_LOADER,
    MODULE_FOREIGN, // a sanitizer's, or of a language that walks its own stack
};

enum module_kind special_module_kind(const struct elf_file *file, const struct exports *exports, bool is_executable);
// Whether a module has functions that the runtime must know of, whatever is traced.
bool special_module_has_roles(enum module_kind kind, const struct exports *exports);

// What the runtime must do at the entry of the function itself.
enum role special_role(enum module_kind kind, const char *name);

enum import_kind {
    IMPORT_ORDINARY,
    IMPORT_SKIPPED, // start-up and bookkeeping, or with calling rules of its own
    IMPORT_MCOUNT,
    IMPORT_HOOK,
};

// `role` is what a stub for calls to it must have.
enum import_kind special_import(const char *name, enum role *role);

// Part of a sanitizer's or XRay's runtime, linked into a program.
bool special_is_tool_function(const char *name);
// A compiler's helper that plays with its return address.
bool special_is_trampoline(const char *name);
// Only a program that holds a runtime with calling rules of its own has such a function.
bool special_marks_foreign_code(const char *name);

// NULL unless the name ends in @VERSION. The caller frees it.
char *special_without_version(const char *name);
