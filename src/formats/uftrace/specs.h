// Which arguments and return values uftrace recorded. Its records do not say: that follows from its -A, -R and -a.
#pragma once

#include "base/interner.h"
#include "model/pattern.h"
#include "model/values.h"

struct uftrace_enums {
    struct interner names;
    string_vector details; // by name, as a value_type has them
};

// From any number of definitions such as "enum color {RED,BLUE=5}".
void uftrace_enums_add(struct uftrace_enums *enums, const char *text);
void uftrace_enums_fini(struct uftrace_enums *enums);

// One PATTERN@SPEC,SPEC of an option.
struct uftrace_rule {
    struct pattern pattern;
    char *specs;
};

// For the arguments, or for the return values.
struct uftrace_rules {
    VECTOR(struct uftrace_rule) given;
    struct interner known_names; // of the library functions that uftrace knows
    string_vector known_specs;
};

struct uftrace_specs {
    struct uftrace_rules arguments, results;
    struct uftrace_enums enums;
    bool is_automatic; // -a
    uint8_t word_size;
};

// Each takes a list that is parted by semicolons.
void uftrace_rules_add_given(struct uftrace_rules *rules, const char *list, enum pattern_syntax syntax);
void uftrace_rules_add_known(struct uftrace_rules *rules, const char *list);
void uftrace_specs_fini(struct uftrace_specs *specs);

// A function as the rules see it.
struct uftrace_subject {
    const char *symbol, *module; // the file name
    bool is_library_call;
    const char *arguments, *result; // what its debug entry says; may be NULL
    const struct uftrace_enums *enums;
};

struct uftrace_layout {
    struct value_type type; // its detail lives as long as the enums and the pool
    uint32_t stored_size;   // unless a string
};

struct uftrace_layouts {
    VECTOR(struct uftrace_layout) values; // the arguments, then the return value if there is one
    size_t argument_count;
    // How many words of eight bytes the arguments fill, and the return value. Zero unless that is fixed and small, and
    // no pointer lies across two.
    uint8_t words[2];
    uint8_t plain_sizes[2]; // in bytes, if besides that they are stored just as a NOTE_VALUES has them
};

void uftrace_specs_apply(const struct uftrace_specs *specs, const struct uftrace_subject *subject,
                         struct string_pool *pool, struct uftrace_layouts *out);
