// Readable names for C++ and Rust symbols.
#pragma once

enum demangling {
    DEMANGLE_SIMPLE, // scopes and the name: no parameters, template arguments or hashes
    DEMANGLE_FULL,
    DEMANGLE_NONE,
};

// NULL if the symbol is to be shown as it is. The caller frees the result.
char *demangle(const char *symbol, enum demangling style);
