#include "base/line_reader.h"

#include <fcntl.h>

enum { FIRST_CAPACITY = 256 << 10, LINE_LIMIT = 64 << 20 };

struct error *line_reader_create(const char *path, struct line_reader **out)
{
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_system("%s", path);
    *out = NEW(struct line_reader);
    **out = (struct line_reader){.path = path,
                                 .descriptor = descriptor,
                                 .buffer = NEW_ARRAY(char, FIRST_CAPACITY + 1),
                                 .capacity = FIRST_CAPACITY};
    return NULL;
}

void line_reader_destroy(struct line_reader *reader)
{
    close(reader->descriptor);
    error_destroy(reader->error);
    free(reader->buffer);
    free(reader);
}

static struct error *refill(struct line_reader *reader)
{
    memmove(reader->buffer, reader->buffer + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;
    if (reader->end == reader->capacity) {
        if (reader->capacity >= LINE_LIMIT)
            return error_new("%s:%zu: the line is longer than %d MB", reader->path, reader->number + 1,
                             LINE_LIMIT >> 20);
        reader->capacity *= 2;
        reader->buffer = memory_require(realloc(reader->buffer, reader->capacity + 1));
    }
    char *free_part = reader->buffer + reader->end;
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->descriptor, free_part, reader->capacity - reader->end));
    if (got < 0)
        return error_system("%s", reader->path);
    if (!reader->number && memchr(free_part, '\0', (size_t)got))
        return error_new("%s: not a text file in ASCII or UTF-8", reader->path);
    reader->end += (size_t)got;
    reader->is_drained = got == 0;
    return NULL;
}

char *line_reader_next(struct line_reader *reader)
{
    char *end = NULL;
    if (reader->error)
        return NULL;
    for (size_t seen = 0;
         !(end = memchr(reader->buffer + reader->start + seen, '\n', reader->end - reader->start - seen));) {
        seen = reader->end - reader->start;
        if (reader->is_drained && seen) {
            end = reader->buffer + reader->end++;
            break;
        }
        if (reader->is_drained || (reader->error = refill(reader)))
            return NULL;
    }
    char *line = reader->buffer + reader->start;
    reader->start = (size_t)(end + 1 - reader->buffer);
    while (end > line && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    if (reader->number++)
        return line;
    if (strchr(line, '\r'))
        reader->error = error_new("%s: its lines end in CR alone; save it with LF or CRLF", reader->path);
    return reader->error ? NULL : line + text_mark_size(line);
}

static size_t count_lines(const char *text, size_t size)
{
    enum { STEP = 128 }; // so that the compiler can count in a vector of bytes
    size_t count = 0, at = 0;
    for (; at + STEP <= size; at += STEP) {
        uint8_t found = 0;
        for (size_t i = 0; i < STEP; i++)
            found = (uint8_t)(found + (text[at + i] == '\n'));
        count += found;
    }
    for (; at < size; at++)
        count += text[at] == '\n';
    return count;
}

bool line_reader_split(struct line_reader *reader, struct line_reader *piece)
{
    // The bytes are read into the piece's buffer, and what follows its last line is kept for the next.
    if (piece->capacity < reader->capacity) {
        piece->buffer = memory_require(realloc(piece->buffer, reader->capacity + 1));
        piece->capacity = reader->capacity;
    }
    *piece = (struct line_reader){reader->path,
                                  reader->number,
                                  reader->descriptor,
                                  piece->buffer,
                                  .end = reader->end - reader->start,
                                  .capacity = piece->capacity,
                                  .is_drained = reader->is_drained};
    memcpy(piece->buffer, reader->buffer + reader->start, piece->end);
    const char *last = NULL;
    while (!last && !piece->is_drained && !reader->error) {
        size_t seen = piece->end;
        reader->error = refill(piece);
        last = memrchr(piece->buffer + seen, '\n', piece->end - seen);
    }
    size_t rest = last ? (size_t)(piece->buffer + piece->end - last) - 1 : 0;
    if (rest > reader->capacity) {
        reader->buffer = memory_require(realloc(reader->buffer, piece->capacity + 1));
        reader->capacity = piece->capacity;
    }
    piece->end -= rest;
    memcpy(reader->buffer, piece->buffer + piece->end, rest);
    reader->start = 0;
    reader->end = rest;
    reader->number += count_lines(piece->buffer, piece->end);
    reader->is_drained = piece->is_drained;
    piece->is_drained = true;
    return piece->end && !reader->error;
}

struct error *line_reader_finish(struct line_reader *reader)
{
    return MOVE(reader->error);
}

bool scan_decimal(char **text, uint64_t *out)
{
    if (**text < '0' || **text > '9')
        return false;
    errno = 0;
    *out = strtoull(*text, text, 10);
    return errno == 0;
}
