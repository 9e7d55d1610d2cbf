#include "base/line_reader.h"

#include "base/workers.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { FIRST_CAPACITY = WORK_SIZE(256 << 10), LINE_LIMIT = 64 << 20 };

static struct line_reader *create(const char *path, int descriptor, size_t capacity, size_t limit)
{
    struct line_reader *reader = NEW(struct line_reader);
    *reader = (struct line_reader){.path = path,
                                   .descriptor = descriptor,
                                   .buffer = NEW_ARRAY(char, capacity + 1),
                                   .capacity = capacity,
                                   .limit = limit,
                                   .unread = UINT64_MAX};
    return reader;
}

struct error *line_reader_create(const char *path, struct line_reader **out)
{
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0)
        return error_system("%s", path);
    *out = create(path, descriptor, FIRST_CAPACITY, LINE_LIMIT);
    return NULL;
}

struct error *line_reader_create_again(const char *path, int descriptor, uint64_t size, struct line_reader **out)
{
    if (lseek(descriptor, 0, SEEK_SET) != 0 || (descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_system("%s", path);
    *out = create(path, descriptor, FIRST_CAPACITY, SIZE_MAX);
    (*out)->unread = size;
    return NULL;
}

void line_reader_destroy(struct line_reader *reader)
{
    descriptor_leave_scope(&reader->descriptor);
    error_destroy(reader->error);
    free(reader->buffer);
    free(reader);
}

// Lines end in CR alone if a whole buffer has that and no LF. The bytes before `fresh` have been here before.
// Returns the first that may have changed.
static char *mend_endings(struct line_reader *reader, char *fresh)
{
    char *end = reader->buffer + reader->end;
    if (!reader->ending && memchr(fresh, '\n', (size_t)(end - fresh)))
        reader->ending = '\n';
    bool is_whole = reader->is_drained || reader->end == reader->capacity;
    if (!reader->ending && is_whole && memchr(reader->buffer, '\r', reader->end - !reader->is_drained)) {
        reader->ending = '\r';
        fresh = reader->buffer;
    }
    for (char *at = fresh; reader->ending == '\r' && (at = memchr(at, '\r', (size_t)(end - at)));)
        *at = '\n';
    return fresh;
}

struct line_reader *line_reader_create_over(const void *bytes, size_t size)
{
    struct line_reader *reader = create("", -1, size, size);
    memcpy(reader->buffer, bytes, reader->end = size);
    reader->is_drained = true;
    mend_endings(reader, reader->buffer);
    return reader;
}

// Moves what is left to the front. `*seen` bytes of it are still as they were.
static struct error *refill(struct line_reader *reader, size_t *seen)
{
    memmove(reader->buffer, reader->buffer + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;
    if (reader->end == reader->capacity) {
        if (reader->capacity >= reader->limit)
            return error_new("%s:%zu: the line is longer than %d MB", reader->path, reader->number + 1,
                             LINE_LIMIT >> 20);
        reader->capacity *= 2;
        reader->buffer = memory_require(realloc(reader->buffer, reader->capacity + 1));
    }
    char *free_part = reader->buffer + reader->end;
    size_t wanted = MIN(reader->capacity - reader->end, reader->unread);
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->descriptor, free_part, wanted));
    if (got < 0)
        return error_system("%s", reader->path);
    if (!reader->number && memchr(free_part, '\0', (size_t)got))
        return error_new("%s: not a text file in ASCII or UTF-8", reader->path);
    reader->end += (size_t)got;
    reader->unread -= (size_t)got;
    reader->is_drained = got == 0;
    *seen = (size_t)(mend_endings(reader, free_part) - reader->buffer);
    return NULL;
}

char *line_reader_next(struct line_reader *reader)
{
    char *end = NULL;
    if (reader->error)
        return NULL;
    for (size_t seen = 0;
         !(end = memchr(reader->buffer + reader->start + seen, '\n', reader->end - reader->start - seen));) {
        if (reader->is_drained && reader->end > reader->start) {
            end = reader->buffer + reader->end++;
            reader->is_unended = true;
            break;
        }
        if (reader->is_drained || (reader->error = refill(reader, &seen)))
            return NULL;
    }
    char *line = reader->buffer + reader->start;
    reader->start = (size_t)(end + 1 - reader->buffer);
    while (end > line && (end[-1] == ' ' || (end[-1] >= '\t' && end[-1] <= '\r')))
        end--;
    *end = '\0';
    return reader->number++ ? line : line + text_mark_size(line);
}

struct error *line_reader_finish(struct line_reader *reader)
{
    return MOVE(reader->error);
}

// ---- On several threads ----

struct line_relay {
    struct line_reader *reader;
    struct line_work work;
    struct error *error;
};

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

static bool take_piece(void *worker)
{
    struct line_reader *reader = ((struct line_piece *)worker)->relay->reader, *piece = worker;
    // The bytes are read into the piece's buffer, and what follows its last line is kept for the next.
    if (piece->capacity < reader->capacity) {
        piece->buffer = memory_require(realloc(piece->buffer, reader->capacity + 1));
        piece->capacity = reader->capacity;
    }
    struct line_reader own = *piece;
    *piece = *reader;
    piece->buffer = own.buffer;
    piece->capacity = own.capacity;
    piece->start = 0;
    piece->end = reader->end - reader->start;
    piece->error = NULL;
    memcpy(piece->buffer, reader->buffer + reader->start, piece->end);
    const char *last = NULL;
    while (!last && !piece->is_drained && !reader->error) {
        size_t seen = 0;
        reader->error = refill(piece, &seen);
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
    reader->unread = piece->unread;
    reader->ending = piece->ending;
    reader->is_drained = piece->is_drained;
    piece->is_drained = true;
    return piece->end && !reader->error;
}

static bool parse_piece(void *worker)
{
    ((struct line_piece *)worker)->relay->work.parse(worker);
    return true;
}

static bool add_piece(void *worker)
{
    struct line_relay *relay = ((struct line_piece *)worker)->relay;
    relay->error = relay->work.add(worker);
    return !relay->error;
}

size_t line_reader_workers(const struct line_reader *reader, size_t jobs)
{
    enum { USEFUL_WORKERS = 4 }; // more would only wait for their turn to read or to add
    struct stat status;
    bool has_size = fstat(reader->descriptor, &status) == 0 && S_ISREG(status.st_mode);
    size_t pieces = has_size ? (size_t)status.st_size / (4UL * FIRST_CAPACITY) + 1 : SIZE_MAX;
    return MIN(MIN(workers_count(jobs), USEFUL_WORKERS), pieces);
}

struct error *line_reader_share(struct line_reader *reader, void *pieces, size_t piece_size, size_t count,
                                struct line_work work)
{
    static const struct relay_stage stages[] = {{take_piece, true}, {parse_piece, false}, {add_piece, true}};
    struct line_relay relay = {reader, work};
    for (size_t i = 0; i < count; i++)
        *(struct line_piece *)((char *)pieces + i * piece_size) = (struct line_piece){.relay = &relay};
    workers_relay(pieces, piece_size, count, stages, COUNT_OF(stages));
    for (size_t i = 0; i < count; i++)
        free(((struct line_piece *)((char *)pieces + i * piece_size))->lines.buffer);
    return relay.error ? relay.error : line_reader_finish(reader);
}

// ---- Within a line ----

bool scan_decimal(char **text, uint64_t *out)
{
    if (**text < '0' || **text > '9')
        return false;
    errno = 0;
    *out = strtoull(*text, text, 10);
    return errno == 0;
}
