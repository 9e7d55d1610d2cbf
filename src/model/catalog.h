// The functions of a recording, and the files that they are in.
#pragma once

#include "base/interner.h"
#include "model/calls.h"
#include "model/values.h"
#include "symbols/binary.h"
#include "symbols/demangle.h"

struct module {
    const char *path;
    const char *build_id; // in hexadecimal; may be empty
    uint64_t bias;        // what the loader added to its addresses, the first time that it was loaded
    uint64_t stamp;       // see elf_file_stamp(); zero if it is unknown
    bool is_executable;
    bool has_sources; // its functions' source lines have been looked for
};

// Why a function cannot be in the trace. The numbers are part of the file format.
enum omission {
    OMITTED_NOT,
    OMITTED_BY_OPTIONS,
    OMITTED_NOT_INSTRUMENTED,
    OMITTED_NO_ENTRY,
    OMITTED_NO_FRAME_INFORMATION,
    OMITTED_FOREIGN,
    OMITTED_TOO_SMALL,
    OMITTED_BRANCH_TARGET,
    OMITTED_IMMOVABLE,
    OMITTED_READS_RETURN_ADDRESS,
    OMISSION_COUNT,
};

const char *omission_text(enum omission omission);

// What a function stands for that is no code, but time off the processor. The numbers are part of the file format.
enum off_cpu { OFF_CPU_NOT, OFF_CPU_WAITING, OFF_CPU_PREEMPTED, OFF_CPU_COUNT };

// Its strings are never NULL, and belong to the catalog.
struct function {
    const char *symbol;
    const char *library; // of a library call: the file name of the library that has the function, if known
    const char *file;    // of its source, if known
    uint64_t address;    // in its module's file
    uint32_t size, line, column, module;
    int32_t number; // what its format calls it, if it `has_number`: XRay's id
    bool has_number;
    uint32_t first_type; // of its arguments, in the catalog's `types`; the return value's follows them
    uint8_t argument_count;
    bool has_result;
    bool is_library_call; // stands for the calls that its module makes to a function elsewhere
    uint8_t off_cpu;      // enum off_cpu
    uint8_t omission;     // enum omission
    const char *name;     // NULL until catalog_name() is asked
};

// All zeroes is empty. One thread at a time.
struct catalog {
    VECTOR(struct module) modules;
    VECTOR(struct function) functions;
    VECTOR(struct value_type) types;
    enum demangling demangling;
    struct string_pool pool;
    struct interner shared; // the strings that repeat
};

// These copy the strings, and take NULL for an empty one.
uint32_t catalog_add_module(struct catalog *catalog, struct module module);
function_id catalog_add_function(struct catalog *catalog, struct function function);
// `types` has the arguments' and then, if there is one, the return value's.
void catalog_set_types(struct catalog *catalog, function_id id, const struct value_type *types, size_t argument_count,
                       bool has_result);
void catalog_fini(struct catalog *catalog);
SCOPE_FINISHES(catalog)

static inline struct function *catalog_function(const struct catalog *catalog, function_id id)
{
    return &catalog->functions.items[id];
}

// What llvm-xray's layouts show as its id.
static inline int32_t catalog_number(const struct catalog *catalog, function_id id)
{
    return catalog_function(catalog, id)->has_number ? catalog_function(catalog, id)->number : (int32_t)id + 1;
}

// Demangled, and safe to print. It lives as long as the catalog. Several threads may ask at once.
const char *catalog_name(struct catalog *catalog, function_id id);
// The file name of the module whose code it is. Not yet safe to print.
const char *catalog_module_name(const struct catalog *catalog, function_id id);

void catalog_set_source(struct catalog *catalog, function_id id, struct debug_info *info);
// Looks up source lines that the recording lacks, in those of its files that are still here unchanged.
void catalog_find_sources(struct catalog *catalog, const struct notices *notices);
