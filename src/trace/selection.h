// Which functions are traced, and which of their calls the runtime may skip.
#pragma once

#include "model/rules.h"
#include "runtime/protocol.h"
#include "symbols/elf_file.h"

// As the user wrote them.
struct selection_options {
    string_vector patches; // for each -P or -U, a pointer to its letter and then the pattern
    bool nest_libcall, no_time;
    string_vector watches;
};

struct patch_choice {
    struct pattern pattern;
    bool is_wanted, has_matched;
};

struct watched_variable {
    const char *name;
    bool is_found;
};

struct selection {
    struct rules *rules;
    VECTOR(struct patch_choice) choices;
    VECTOR(struct watched_variable) variables;
    bool nest_libcall;
    bool is_gated, is_untimed, watches_cpu;
    bool unwinds; // only what -C names is patched, and its callers are found on the stack
};

// Release the selection even on failure.
MUST_CHECK struct error *selection_init(struct selection *selection, const struct selection_options *options,
                                        struct rules *rules);
void selection_fini(struct selection *selection);
void selection_configure(const struct selection *selection, bool is_running, struct arena *arena);

// Whether -P says which of a module's functions to trace.
bool selection_patches(const struct selection *selection, const char *module, bool is_executable);
// Whether any filter or trigger may name one of its functions outright.
bool selection_may_name(const struct selection *selection, const char *module);
// Whether one may name this function, in whichever module it is.
bool selection_may_name_import(const struct selection *selection, const char *symbol);

enum verdict { VERDICT_NONE, VERDICT_PATCHED, VERDICT_NAMED, VERDICT_REFUSED };

enum verdict selection_judge(struct selection *selection, const char *symbol, const char *module, bool is_executable);
// Whether the filter hides all of a function's calls and needs none of them. The function is in the catalog.
bool selection_can_omit(const struct selection *selection, function_id id);
// Whether the function is to be found by unwinding, and so needs no patch.
bool selection_finds_on_stack(const struct selection *selection, function_id id);
uint8_t selection_extras(const struct selection *selection, function_id id);
int32_t selection_gate(const struct selection *selection, function_id id);
// Sets the places of the watched variables that the executable has.
void selection_find_variables(struct selection *selection, const struct elf_file *file, struct plan *plan);
// Says which -P or -W matched nothing.
void selection_explain(const struct selection *selection, const struct notices *notices);
