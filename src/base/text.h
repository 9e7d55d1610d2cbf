// Small jobs on text that comes from a user or a file.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdbool.h>

// A copy that is valid UTF-8 and cannot steer a terminal: other bytes become \xNN. The caller frees it.
char *text_printable(const char *text);
bool text_is_printable(const char *text);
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
// The same, but not zero.
MUST_CHECK struct error *text_to_period(const char *what, const char *text, uint64_t bare_unit, uint64_t *out);

// A whole number of bytes, or with K, M or G, of 1024 times as many each.
MUST_CHECK struct error *text_to_bytes(const char *what, const char *text, uint64_t least, uint64_t *out);

// Finds `text`, in any letter case, in a table whose rows start with their name. The error lists the names.
MUST_CHECK struct error *text_to_row(const char *what, const char *text, const void *rows, size_t row_size,
                                     size_t row_count, size_t *out);
#define text_choose(what, text, table, out) \
    text_to_row(what, text, table, sizeof(__typeof__((table)[0])), COUNT_OF(table), out)

// The size of the UTF-8 byte order mark that some editors put first, or zero.
static inline size_t text_mark_size(const char *text)
{
    return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

// One more than the value of each character that is a hexadecimal digit.
extern const uint8_t text_digit_ranks[UINT8_MAX + 1];

// Several times as fast as strtoull(). Returns how many digits there are.
static inline size_t text_hexadecimal_digits(const char *at, uint64_t *out)
{
    uint64_t value = 0;
    size_t length = 0;
    for (uint64_t rank; (rank = text_digit_ranks[(uint8_t)at[length]]); length++)
        value = (value << 4) + (rank - 1);
    *out = value;
    return length;
}

// The same after an optional 0x. Returns their end.
static inline const char *text_read_hexadecimal(const char *at, uint64_t *out)
{
    at += at[0] == '0' && (at[1] | ' ') == 'x' ? 2 : 0;
    return at + text_hexadecimal_digits(at, out);
}
