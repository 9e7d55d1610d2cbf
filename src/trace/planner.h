// Plans the patches of each file that traced processes load, once, and enters its functions in the catalog.
#pragma once

#include "model/recording.h"
#include "symbols/imports.h"
#include "trace/capture.h"
#include "trace/segment.h"
#include "trace/selection.h"
#include "trace/special.h"

struct planner_options {
    struct selection_options selection;
    bool auto_args, srcline;
};

struct traced_file {
    struct binary *binary;
    struct exports exports;
    enum module_kind kind;
    const char *name;
    uint32_t module; // in the catalog
    bool is_executable, is_planned;
    struct plan plan;
    struct segment segment;
    function_id first_function, function_count; // those that were planned, by address
    struct map functions;                       // from an address to its id in the catalog, plus one
};

// What it takes to read a function's records.
struct traits {
    uint8_t flags, result_parts;
};

enum { TRAIT_LOOPS_TO_ENTRY = 1, TRAIT_HAS_CALLSITE = 2, TRAIT_HAS_POINTERS = 4 };

struct planner {
    struct recording *recording;
    const struct notices *notices;
    struct selection selection;
    struct capturer capturer;
    bool wants_sources;
    uid_t user;                         // whom the program runs as
    VECTOR(struct traced_file *) files; // by module
    VECTOR(struct traits) traits;       // by function
};

// The rules are over the recording's catalog. Release the planner even on failure.
MUST_CHECK struct error *planner_init(struct planner *planner, const struct planner_options *options,
                                      struct rules *rules, struct recording *recording, const struct notices *notices);
void planner_fini(struct planner *planner);

MUST_CHECK struct error *planner_open(struct planner *planner, const char *path, const struct module_place *place,
                                      struct traced_file **out);
// `files` are all of one process, in the order in which the loader searches them.
void planner_plan(struct planner *planner, struct traced_file *const *files, size_t count);

// `symbol` may end in @VERSION.
function_id planner_add_function(struct planner *planner, struct traced_file *file, struct function function);
// The function that starts at an address of the file, whether or not it is traced.
bool planner_find_function(struct planner *planner, struct traced_file *file, uint64_t address, function_id *out);

// The traced function that holds an address of the file.
bool planner_traced_function_at(const struct planner *planner, const struct traced_file *file, uint64_t address,
                                function_id *out);

// Adds a warning to the recording, unless it has it already. Frees `text`.
void planner_add_warning(struct planner *planner, char *text);
#define planner_warn(planner, ...) planner_add_warning(planner, memory_format(__VA_ARGS__))
