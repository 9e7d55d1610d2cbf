// The planning of one file: its functions in draft.c, and its calls to other files in draft_imports.c.
#pragma once

#include "trace/patches.h"
#include "trace/planner.h"

// A function whose entry will be patched.
struct entry {
    const struct routine *routine;
    struct room room;
    uint64_t host; // the start of the room that has its long jump, or of its own
    function_id id;
    enum role role;
    enum omission obstacle;
    bool is_logged;
};

enum { HEADER_FUNCTION_COUNT = 4 };

struct draft {
    struct planner *planner;
    struct traced_file *file;
    import_vector imports;
    struct bitmap slots;
    uint64_t main;                                    // its address, in an executable
    uint64_t header_functions[HEADER_FUNCTION_COUNT]; // their addresses
    bool has_map;                                     // not if nothing in the file is of interest
    struct code_map map;
    struct bitmap claimed;
    byte_vector marks;             // by routine: enum instrumentation
    address_vector counting_calls; // to mcount
    VECTOR(struct entry) entries, homeless;
    VECTOR(struct hooked_function) hooked;
    size_t untyped_count; // of functions whose arguments are wanted and not known
};

enum instrumentation { INSTRUMENTED_ENTRY = 1, INSTRUMENTED_HOOKS = 2 };

// Chooses the functions.
struct draft *draft_create(struct planner *planner, struct traced_file *file);
// Completes the file's plan. `files` are as for planner_plan().
MUST_CHECK struct error *draft_finish(struct draft *draft, struct traced_file *const *files, size_t count);
void draft_destroy(struct draft *draft);

// For a function whose calls are logged. The stub refers to `captures`.
struct stub draft_stub(struct draft *draft, function_id id, enum role role, struct captures *captures);

// Reads the imports. Returns whether any of them needs the file's code to be looked at.
bool draft_read_imports(struct draft *draft);
// Marks the routines that call mcount or the hooks of -finstrument-functions.
void draft_find_instrumentation(struct draft *draft);
void draft_add_imports(struct draft *draft, struct patches *patches, struct traced_file *const *files, size_t count);
