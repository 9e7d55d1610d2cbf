// Small jobs on text that comes from a user or a file.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

// A copy that is valid UTF-8 and cannot steer a terminal: other bytes become \xNN. The caller frees it.
char *text_printable(const char *text);
char *text_printable_sized(const char *text, size_t size);

bool text_starts_with(const char *text, const char *prefix);
bool text_in(const char *text, const char *const *list, size_t count);

// The pieces between separators, without blanks around them and without the empty ones.
struct words {
    string_vector list;
    char *storage;
};

struct words words_split(const char *text, const char *separators);
void words_fini(struct words *words);
SCOPE_FINISHES(words)

// `what` names the option in the error.
MUST_CHECK struct error *text_to_number(const char *what, const char *text, uint64_t least, uint64_t most,
                                        uint64_t *out);
// A decimal number and a unit, from ns to h. A bare number counts `bare_unit` nanoseconds.
MUST_CHECK struct error *text_to_nanoseconds(const char *what, const char *text, uint64_t bare_unit, uint64_t *out);

// Finds `text`, in any letter case, in a table whose rows start with their name. The error lists the names.
MUST_CHECK struct error *text_to_row(const char *what, const char *text, const void *rows, size_t row_size,
                                     size_t row_count, size_t *out);
#define text_choose(what, text, table, out) \
    text_to_row(what, text, table, sizeof(__typeof__((table)[0])), COUNT_OF(table), out)
