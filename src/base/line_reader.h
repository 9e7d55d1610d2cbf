// Reads a text file or a pipe line by line, in bounded memory.
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

struct line_reader {
    const char *path;
    size_t number; // of the last line
    // The rest is private.
    int descriptor;
    char *buffer;
    size_t start, end, capacity;
    bool is_drained;
    struct error *error;
};

// "-" is standard input. `path` must outlive the reader.
MUST_CHECK struct error *line_reader_create(const char *path, struct line_reader **out);
void line_reader_destroy(struct line_reader *reader);
SCOPE_DESTROYS(line_reader)

// The next line, without a byte order mark and without the blanks at its end; the caller may change it. It lives until
// the next call. NULL at the end, or on a failure that line_reader_finish() reports.
char *line_reader_next(struct line_reader *reader);
MUST_CHECK struct error *line_reader_finish(struct line_reader *reader);

// For work on several threads: moves the next whole lines to `piece`, which then reads as a file of its own, with the
// same numbers. It starts as all zeroes and may be filled again; finish it, and free its `buffer` in the end. False if
// there are none.
bool line_reader_split(struct line_reader *reader, struct line_reader *piece);

#define line_error(reader, format, ...) error_new("%s:%zu: " format, (reader)->path, (reader)->number, ##__VA_ARGS__)

// These read a number of at least one digit with no sign or prefix, and advance `*text` past it.
bool scan_decimal(char **text, uint64_t *out);

static inline bool scan_hexadecimal(char **text, uint64_t *out)
{
    size_t length = text_hexadecimal_digits(*text, out);
    *text += length;
    return length && length <= 2 * sizeof(*out);
}

// Advances `*text` past `word`, if it starts with that.
static inline bool scan_word(char **text, const char *word)
{
    bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static inline char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}
