// The files whose code a recording of samples has mapped, and the names of addresses in them. Files are looked for
// when they are first needed. One thread at a time; everything lives until dsos_destroy().
#pragma once

#include "base/interner.h"
#include "symbols/binary.h"

// Where the user says that symbols are. The strings must outlive the dsos.
struct symbol_options {
    const char *symfs, *kallsyms, *vmlinux;
    string_vector symdirs;
    bool inlines;
};

// The numbers are those of a recording's stored symbols.
enum dso_kind {
    DSO_KERNEL,
    DSO_MODULE,
    DSO_ELF,
    DSO_DEX,
    DSO_JIT, // its addresses are the process's own
    DSO_OTHER,
};

#define KERNEL_DSO_PATH "[kernel.kallsyms]"

struct dso {
    uint32_t id;          // its place in the list
    const char *key;      // the path, unless several files had it
    const char *path;     // as recorded
    const char *build_id; // as recorded, in hexadecimal; may be empty
    enum dso_kind kind;

    // What the recording itself holds. Its addresses are file offsets plus `stored_address` less `stored_offset`.
    bool is_stored, has_stored_offset;
    uint64_t stored_address, stored_offset;
    struct symbol_table stored;

    // The rest is private.
    bool has_sought_binary, has_read_listed;
    struct binary *binary;
    struct symbol_table listed; // a JIT's map file, or the slots of a PLT
};

struct dsos {
    VECTOR(struct dso *) list;
    struct dso *kernel;
    string_vector remarks; // what the user must hear, such as that a file was not the recorded one
    struct string_pool pool;

    // Set these before any file is needed.
    bool is_local; // recorded on this machine, so that a path may be trusted where there is no build id
    struct timespec recorded_until; // if not zero, a file that has changed since is not the recorded one
    const char *root;               // of the recorded process, if it may differ from ours
    const char *release;            // of the recorded kernel; may be NULL
    char *kernel_text;              // the kernel's list of symbols, if the recording has it; freed with the dsos
    const char *anchor;             // a symbol of the kernel, or NULL for the start of its code
    uint64_t anchor_address;        // and where that was

    // The rest is private.
    struct symbol_options options;
    struct interner keys;
    struct kernel_symbols *kernel_symbols;
    struct interner indexed;     // the build ids and file names in --symdir
    string_vector indexed_paths; // by their ids there
    bool has_index;
};

struct mapping {
    uint64_t start, end, offset;
    struct dso *dso;
    bool is_absolute; // the dso's addresses are the process's own
};

MUST_CHECK struct error *dsos_create(const struct symbol_options *options, struct dsos **out);
void dsos_destroy(struct dsos *dsos);
SCOPE_DESTROYS(dsos)

#define dsos_remark(dsos, ...) \
    vector_push(&(dsos)->remarks, string_pool_take(&(dsos)->pool, memory_format(__VA_ARGS__)))

// Finds or adds one. An empty `build_id` goes with any. `kind` is for a new one.
struct dso *dsos_get(struct dsos *dsos, const char *path, const char *build_id, enum dso_kind kind);
// NULL if no file is here that may be taken for the recorded one.
struct binary *dsos_binary(struct dsos *dsos, struct dso *dso);
// What the mapped file calls `address`.
uint64_t dsos_file_address(struct dsos *dsos, const struct mapping *mapping, uint64_t address);
// The same by the file's own segments, which is what its DWARF counts in. False if there is no file.
bool dsos_elf_address(struct dsos *dsos, const struct mapping *mapping, uint64_t address, uint64_t *out);
// The symbol that covers an address of the process, or NULL. `into` is how far into the symbol it lies.
const struct symbol *dsos_symbol(struct dsos *dsos, const struct mapping *mapping, uint64_t address, uint64_t *into);
// For the name of such a symbol: see elf_file_copy_text(). The caller frees it.
char *dso_copy_name(const struct dso *dso, const char *name);

// Whether two build ids are the same, as far as perf.data can tell: it cuts or pads them to twenty bytes.
bool build_ids_match(const char *a, const char *b);
