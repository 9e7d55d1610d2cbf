// Reads a text file or a pipe line by line, in bounded memory.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

// This many bytes after a line's end may be read, so that a parser can load whole words.
enum { LINE_PADDING = 32 };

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

#define line_error(reader, format, ...) error_new("%s:%zu: " format, (reader)->path, (reader)->number, ##__VA_ARGS__)

// These read a number of at least one digit with no sign or prefix, and advance `*text` past it.
bool scan_decimal(char **text, uint64_t *out);

static inline bool scan_hexadecimal(char **text, uint64_t *out)
{
    // Eight characters at a time; the line's padding allows that.
    const uint64_t ones = 0x0101010101010101U, tops = ones * 0x80;
    uint64_t value = 0;
    unsigned length = 0, found = 8;
    for (; found == 8 && length <= 16; length += found) {
        uint64_t word;
        memcpy(&word, *text + length, sizeof(word));
        uint64_t low = word & ~tops, lower = low | ones * 0x20;
        uint64_t digits = (low + ones * (0x80 - '0')) & ~(low + ones * (0x7f - '9'));
        uint64_t letters = (lower + ones * (0x80 - 'a')) & ~(lower + ones * (0x7f - 'f')) & tops;
        uint64_t others = (~(digits | letters) | word) & tops;
        found = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
        uint64_t nibbles = __builtin_bswap64(((word & ones * 0xf) + (letters >> 7) * 9) & ones * 0xf);
        nibbles = (nibbles | nibbles >> 4) & 0x00ff00ff00ff00ffU;
        nibbles = (nibbles | nibbles >> 8) & 0x0000ffff0000ffffU;
        nibbles = (nibbles | nibbles >> 16) & 0xffffffffU;
        value = value << 4 * found | nibbles >> 4 * (8 - found);
    }
    *text += length;
    *out = value;
    return length && length <= 16;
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
