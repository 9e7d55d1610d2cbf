// Which of a function's arguments are recorded, where they are found, and how they are shown.
#pragma once

#include "base/interner.h"
#include "model/values.h"
#include "symbols/debug_info.h"

struct parameter {
    struct value_type type;
    uint16_t place; // see arch/places.h
    bool is_result;
};

// All zeroes is empty.
struct signature {
    struct parameter arguments[ARGUMENT_LIMIT], result;
    size_t argument_count;
    bool has_result;
};

// One item of -A or -R, such as arg1/s, fparg2/32%xmm3 or retval/x. `option` is for the error.
MUST_CHECK struct error *parameter_parse(const char *option, const char *text, struct parameter *out);
// Replaces an earlier one for the same argument. Past the limit it does nothing.
void signature_add(struct signature *signature, const struct parameter *parameter);

// These return false if they know nothing of the function. Details of types go into `details`.
bool signature_from_dwarf(struct debug_info *info, uint64_t address, const char *symbol, struct interner *details,
                          struct signature *out);
bool signature_from_table(const char *symbol, struct signature *out);
