// Reads a text file or a pipe line by line, in bounded memory.
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

struct line_reader {
    const char *path;
    size_t number;   // of the last line
    bool is_unended; // the last line has no end, as if the file were cut off
    // The rest is private.
    int descriptor;
    char *buffer;
    size_t start, end, capacity, limit;
    uint64_t unread; // it takes no more of the file than this
    char ending;     // of its lines; zero until that is known
    bool is_drained;
    struct error *error;
};

// "-" is standard input. `path` must outlive the reader.
MUST_CHECK struct error *line_reader_create(const char *path, struct line_reader **out);
// Of the first `size` bytes of a regular file, whose lines may be of any length. The descriptor stays the caller's.
MUST_CHECK struct error *line_reader_create_again(const char *path, int descriptor, uint64_t size,
                                                  struct line_reader **out);
// Of a copy of the bytes.
struct line_reader *line_reader_create_over(const void *bytes, size_t size);
void line_reader_destroy(struct line_reader *reader);
SCOPE_DESTROYS(line_reader)

// The next line, without a byte order mark and without the blanks at its end; the caller may change it. It lives until
// the next call. NULL at the end, or on a failure that line_reader_finish() reports.
char *line_reader_next(struct line_reader *reader);
MUST_CHECK struct error *line_reader_finish(struct line_reader *reader);

// Lines that one thread works on. It stands first in that thread's own state, and starts as all zeroes.
struct line_piece {
    struct line_reader lines; // they read as a file of their own, but keep their numbers, and all live as long
    struct line_relay *relay; // private
};

struct line_work {
    void (*parse)(void *piece);        // at any time; it reads the piece's lines
    struct error *(*add)(void *piece); // one piece at a time, in their order
};

// How many threads are of use for line_reader_share(); `jobs` is as for workers_count().
size_t line_reader_workers(const struct line_reader *reader, size_t jobs);
// Reads the rest of the lines with a thread for each of the `count` pieces, and finishes the reader.
MUST_CHECK struct error *line_reader_share(struct line_reader *reader, void *pieces, size_t piece_size, size_t count,
                                           struct line_work work);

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
