// A uftrace.data folder. What is known of its layout comes from folders that uftrace wrote; docs/uftrace-data.md has
// it.
#pragma once

#include "base/file_window.h"
#include "formats/formats.h"
#include "formats/uftrace/address_map.h"
#include "formats/uftrace/specs.h"
#include "model/pairing.h"

struct uftrace_symbol {
    uint64_t address; // from the start of its module
    uint32_t size;
    char type;
    const char *name;
    struct uftrace_debug_entry *debug; // NULL if there is none
    uint32_t function;                 // plus one; zero until it has been met
    struct uftrace_layouts *layouts;   // NULL until they are asked for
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
    struct address_map functions; // each is a union uftrace_known. See also UFTRACE_POINTEE.
};

// Marks the key of an address that is a pointer's value, not a record's.
#define UFTRACE_POINTEE (1UL << 63)

// All that the quick way through the records needs of an address. It is never zero.
union uftrace_known {
    uint64_t bits;
    struct {
        uint32_t function; // plus one
        bool forks;
        uint8_t words[2]; // that the values of an entry, and of an exit, fill; zero unless that is always the same
    };
};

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
    uint64_t last_fork_time;               // zero if it has no children
    VECTOR(struct uftrace_period) periods; // never empty
    VECTOR(struct uftrace_fork) forks;     // that no child has claimed yet
};

struct uftrace_record {
    uint64_t time;
    uint64_t word; // see records.h
};

// Where a slice of a task's file begins: at a record, after calls of which the latest was at `time`.
struct uftrace_cut {
    uint64_t offset, time;
};

struct uftrace_task {
    uint32_t process;
    struct uftrace_fork inherited;
    struct uftrace_record first;     // of its calls
    uint64_t first_offset;           // of that
    uint64_t end;                    // of its last whole record
    VECTOR(struct uftrace_cut) cuts; // never empty, once it is surveyed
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
    struct map process_numbers;                     // by pid, plus one
    VECTOR(struct uftrace_task) tasks;              // as the recording's
    struct map task_numbers;                        // by tid, plus one
    VECTOR(const struct uftrace_layouts *) layouts; // by function
    bool code[UINT16_MAX + 1];                      // see uftrace_may_be_code()
    struct map nameless;                            // by address: the function that stands for it, plus one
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
// Never NULL. They live as long as the folder. Asking does not add to the catalog.
MUST_CHECK struct error *uftrace_find_layouts(struct uftrace_folder *folder, const struct uftrace_epoch *epoch,
                                              uint64_t address, const struct uftrace_layouts **out);
// Makes sure that the epoch's map has the address: that of a record whatever it is, a pointee if a function starts
// there.
MUST_CHECK struct error *uftrace_learn(struct uftrace_folder *folder, struct uftrace_epoch *epoch, uint64_t key);

enum { UFTRACE_CODE_SHIFT = 20 };

// Rules out most pointers to data at a glance.
static inline bool uftrace_may_be_code(const struct uftrace_folder *folder, uint64_t address)
{
    return folder->code[(uint16_t)(address >> UFTRACE_CODE_SHIFT)];
}

// Gives each task its data size.
MUST_CHECK struct error *uftrace_measure_files(struct uftrace_folder *folder);
// The first pass, which fills the catalog, and finds the times of the tasks and where their files can be cut.
MUST_CHECK struct error *uftrace_survey(struct uftrace_folder *folder, size_t jobs);
// Gives a surveyed task the stack that it was forked on, and notes those on which it forks. Parents come first.
MUST_CHECK struct error *uftrace_follow_forks(struct uftrace_folder *folder, uint32_t task);
MUST_CHECK struct error *uftrace_open_calls(struct recording *recording, uint32_t task, struct call_source **out);
