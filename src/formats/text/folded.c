// Folded stacks, as flame graphs take them: names from the outermost on, parted by semicolons, then a count.
#include "formats/text/reader.h"

#include <ctype.h>

// Takes the count off the end of the line. False if there is none.
static bool take_count(char *line, uint64_t *count)
{
    char *start = line + strlen(line);
    while (start > line && (isdigit((uint8_t)start[-1]) || start[-1] == '.'))
        start--;
    char *end = NULL;
    errno = 0;
    *count = strtoull(start, &end, 10);
    // A spreadsheet may have made 12.0 of it.
    if (end == start || errno || end[*end == '.' ? 1 + strspn(end + 1, "0") : 0] || start == line ||
        !isblank((uint8_t)start[-1]))
        return false;
    start[-1] = '\0';
    return line[strspn(line, " \t;")];
}

static bool says_nothing(const char *line)
{
    return !*line || *line == '#';
}

static void add_frames(struct text_piece *piece, char *line)
{
    for (char *end = line + strlen(line), *mark; end; end = mark) {
        mark = memrchr(line, ';', (size_t)(end - line));
        char *name = skip_blanks(mark ? mark + 1 : line);
        while (end > name && isblank((uint8_t)end[-1]))
            end--;
        *end = '\0';
        if (*name)
            text_piece_add_frame(piece, name);
    }
}

// A line that is no stack gets no frames.
static void parse(struct text_piece *piece, char *text)
{
    if (!says_nothing(text) && take_count(text, &text_piece_add_line(piece, text)->count))
        add_frames(piece, text);
}

static place_id add_place(struct text_samples *self, char *name)
{
    uint32_t module = samples_module(self->samples, "unknown", "");
    function_id function =
        catalog_add_function(&self->samples->recording->catalog, (struct function){name, .module = module});
    return samples_add_place(self->samples, (struct place){.function = function, .module = module, .is_named = true});
}

struct pass {
    const char *path;
    struct sample_stream *stream;
    struct sample sample;
    uint64_t total;
};

static struct error *add_line(void *context, const struct text_line *line, const place_id *places)
{
    struct pass *pass = context;
    if (!line->text)
        return NULL;
    if (!line->frame_count)
        return error_new("%s:%zu: a folded stack is names, a blank and a whole number", pass->path, line->number);
    if (__builtin_add_overflow(pass->total, line->count, &pass->total))
        return error_new("%s:%zu: the counts add up to more than 64 bits hold", pass->path, line->number);
    pass->sample.count = pass->sample.weight = line->count;
    pass->sample.first_frame = (uint32_t)pass->stream->frames.count;
    vector_append(&pass->stream->frames, places, line->frame_count);
    sample_stream_add(pass->stream, pass->sample);
    return NULL;
}

static struct error *read_stacks(struct sample_reader *reader, struct sample_stream *stream)
{
    struct text_samples *self = (struct text_samples *)reader;
    struct sample sample = {
        .event = samples_event(self->samples, (struct sample_event){.name = "samples", .unit = UNIT_PLAIN}, 0),
        .thread = samples_thread(self->samples, (struct sample_thread){.name = "unknown", .process_name = "unknown"})};
    return text_samples_read(self, &(struct pass){self->path, stream, sample});
}

static bool is_text(const char *line)
{
    while ((uint8_t)*line >= ' ' || *line == '\t')
        line++;
    return !*line;
}

// A first stack may be longer than the head.
static bool recognises(const struct input *input)
{
    SCOPED(line_reader) struct line_reader *lines = line_reader_create_over(input->head.at, cursor_left(&input->head));
    char *line = NULL;
    uint64_t count = 0;
    while ((line = line_reader_next(lines)) && says_nothing(line))
        continue;
    if (!line || !is_text(line) || memchr(input->head.at, '\0', cursor_left(&input->head)))
        return false;
    bool goes_on = lines->is_unended && cursor_left(&input->head) < (size_t)input->status.st_size;
    return goes_on ? strchr(line, ';') != NULL : take_count(line, &count);
}

static struct error *open_stacks(const struct input *input, struct recording *recording)
{
    static const struct text_syntax syntax = {parse, add_place, add_line};
    return text_samples_open(input, recording, &syntax, read_stacks);
}

const struct format folded_format = {
    .name = "folded stacks", .recognises = recognises, .open = open_stacks, .has_samples = true};
