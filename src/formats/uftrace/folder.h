// A uftrace.data folder. What is known of its layout comes from folders that uftrace wrote; docs/uftrace-data.md has
// it.
#pragma once

#include "base/file_window.h"
#include "formats/formats.h"
#include "formats/uftrace/specs.h"
#include "model/pairing.h"

struct uftrace_symbol {
    uint64_t address; // from the start of its module
    uint32_t size;
    char type;
    const char *name;
    struct uftrace_debug_entry *debug; // NULL if there is none
    uint32_t function;                 // plus one; zero until it has been met
};

struct uftrace_debug_entry {
    uint64_t address;
    const char *file, *arguments, *result;
    uint32_t line;
};

// Its files are read when an address first falls in it.
struct uftrace_module {
    const char *path, *build_id;
    bool is_loaded, is_executable;
    VECTOR(struct uftrace_symbol) symbols;
    VECTOR(struct uftrace_debug_entry) debug_entries;
    struct uftrace_enums enums;
    char *symbol_text, *debug_text; // which the strings point into
    uint32_t index;                 // in the catalog, plus one; zero until it has a function there
};

struct uftrace_mapping {
    uint64_t start, end;
    uint32_t module;
};

// What a process had mapped from an exec or a dlopen on.
struct uftrace_epoch {
    const struct uftrace_epoch *before; // of a dlopen: the epoch that it adds to
    VECTOR(struct uftrace_mapping) mappings;
    const char *program;
    struct map functions; // by address, plus one. See also UFTRACE_POINTEE.
};

// Marks the key of an address that is a pointer's value, not a record's.
#define UFTRACE_POINTEE (1UL << 63)

struct uftrace_period {
    uint64_t since;
    struct uftrace_epoch *epoch;
};

// The stack on which a process called fork.
struct uftrace_fork {
    uint64_t time;
    VECTOR(function_id) stack; // outermost first
};

struct uftrace_process {
    int32_t pid, parent_pid;
    bool has_children;
    VECTOR(struct uftrace_period) periods; // never empty
    VECTOR(struct uftrace_fork) forks;     // that no child has claimed yet
};

struct uftrace_task {
    uint32_t process;
    struct uftrace_fork inherited;
};

// How the values that follow a function's records are stored.
struct uftrace_function {
    struct uftrace_layouts layouts;
    bool forks;
};

struct uftrace_folder {
    struct reader reader;
    struct recording *recording;
    bool has_relative_symbols;
    struct uftrace_specs specs;
    string_vector file_names;
    struct interner module_paths; // the ids are those of the modules
    VECTOR(struct uftrace_module) modules;
    VECTOR(struct uftrace_epoch *) epochs;
    VECTOR(struct uftrace_process) processes;
    struct map process_numbers;                // by pid, plus one
    VECTOR(struct uftrace_task) tasks;         // as the recording's
    struct map task_numbers;                   // by tid, plus one
    VECTOR(struct uftrace_function) functions; // as the catalog's
    struct map nameless;                       // by address: the function that stands for it, plus one
    struct pairing_faults faults;
};

// A file of the folder, with a zero byte after it. If it is not there and `may_lack`, the text is empty.
MUST_CHECK struct error *uftrace_read_file(const struct uftrace_folder *folder, const char *name, bool may_lack,
                                           char **text, size_t *size);
// Cuts the next line out of a text, without its line end. NULL at the end.
char *uftrace_next_line(char **rest);

// Finds the processes, their epochs, and the tasks, parents first.
MUST_CHECK struct error *uftrace_read_tasks(struct uftrace_folder *folder);
// Gives the tasks, whose times must be known, their names and idle times.
MUST_CHECK struct error *uftrace_read_kernel_records(struct uftrace_folder *folder);
// NULL if there is none.
struct uftrace_process *uftrace_find_process(const struct uftrace_folder *folder, int32_t pid);

uint32_t uftrace_add_module(struct uftrace_folder *folder, const char *path, const char *build_id);
void uftrace_module_fini(struct uftrace_module *module);
// These make sure that the epoch's map has the address: the first whatever it is, the second if a function starts
// there.
MUST_CHECK struct error *uftrace_learn_address(struct uftrace_folder *folder, struct uftrace_epoch *epoch,
                                               uint64_t address);
MUST_CHECK struct error *uftrace_learn_pointee(struct uftrace_folder *folder, struct uftrace_epoch *epoch,
                                               uint64_t address);

// ---- The records of a task ----

struct uftrace_record {
    uint64_t time;
    uint64_t word; // from the lowest bit: the kind in 2, whether values follow in 1, a mark in 3, depth in 10, address
};

enum { UFTRACE_ENTRY, UFTRACE_EXIT, UFTRACE_LOST, UFTRACE_EVENT };
enum { UFTRACE_KIND_MASK = 3, UFTRACE_HAS_VALUES = 4, UFTRACE_MARK_MASK = 7 << 3, UFTRACE_MARK = 5 << 3 };
enum { UFTRACE_DEPTH_SHIFT = 6, UFTRACE_DEPTH_MASK = 1023, UFTRACE_ADDRESS_SHIFT = 16 };

// An entry or exit that nothing follows.
static inline bool uftrace_is_plain(uint64_t word)
{
    return (word & (UFTRACE_MARK_MASK | UFTRACE_HAS_VALUES | UFTRACE_LOST)) == UFTRACE_MARK;
}

// The caller frees it.
char *uftrace_task_path(const struct uftrace_folder *folder, uint32_t task);
// The first pass, which fills the catalog and finds the times of the tasks.
MUST_CHECK struct error *uftrace_survey(struct uftrace_folder *folder, size_t jobs);
// The part of that for one task, by decoding it in full.
MUST_CHECK struct error *uftrace_survey_slowly(struct uftrace_folder *folder, uint32_t task);
MUST_CHECK struct error *uftrace_open_calls(struct recording *recording, uint32_t task, struct call_source **out);
