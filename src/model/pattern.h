// Chooses functions by name. A plain name matches whole; a regular expression matches anywhere; a glob matches whole.
#pragma once

#include "base/error.h"
#include "symbols/demangle.h"

#include <regex.h>
#include <stdbool.h>

enum pattern_syntax { SYNTAX_REGEX, SYNTAX_GLOB };

struct pattern {
    char *text;
    char *module; // NULL for any
    enum { PATTERN_PLAIN, PATTERN_REGEX, PATTERN_GLOB, PATTERN_ALL } kind;
    regex_t regex;
};

// A function as patterns see it. Give the symbol and the module's file name, and leave the rest zero.
struct subject {
    const char *symbol, *module;
    bool is_demangled;
    char *simple_name;
};

void subject_fini(struct subject *subject);
SCOPE_FINISHES(subject)

// `what` names the option in the error.
MUST_CHECK struct error *pattern_syntax_parse(const char *what, const char *text, enum pattern_syntax *out);
// On failure there is nothing to release.
MUST_CHECK struct error *pattern_init(struct pattern *pattern, const char *what, const char *text, const char *module,
                                      enum pattern_syntax syntax);
void pattern_fini(struct pattern *pattern);

// `libc` matches libc.so.6 and not libcap.so.2.
bool pattern_matches_module(const struct pattern *pattern, const char *file_name);
bool pattern_matches_text(const struct pattern *pattern, const char *text);
// By the simple name, the full name or the symbol. A name also stands for the compiler's clones, such as NAME.part.0.
bool pattern_matches(const struct pattern *pattern, struct subject *subject);
