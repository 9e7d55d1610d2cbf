// Folded stacks, as flame graphs take them: names from the outermost on, parted by semicolons, then a count.
#include "formats/text/lines.h"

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

static place_id place_of(struct text_samples *self, char *name, char *end)
{
    while (end > name && isblank((uint8_t)end[-1]))
        end--;
    *end = '\0';
    uint32_t id = interner_add(&self->frames, name);
    if (id == self->places.count) {
        uint32_t module = samples_module(self->samples, "unknown", "");
        function_id function =
            catalog_add_function(&self->samples->recording->catalog, (struct function){name, .module = module});
        vector_push(
            &self->places,
            samples_add_place(self->samples, (struct place){.function = function, .module = module, .is_named = true}));
    }
    return self->places.items[id];
}

static void add_frames(struct text_samples *self, char *line, struct sample_stream *stream)
{
    for (char *end = line + strlen(line); end;) {
        char *mark = memrchr(line, ';', (size_t)(end - line)), *name = mark ? mark + 1 : line;
        while (name < end && isblank((uint8_t)*name))
            name++;
        if (name < end)
            vector_push(&stream->frames, place_of(self, name, end));
        end = mark;
    }
}

static struct error *read_stacks(struct sample_reader *reader, struct sample_stream *stream)
{
    struct text_samples *self = (struct text_samples *)reader;
    struct sample sample = {
        .event = samples_event(self->samples, (struct sample_event){.name = "samples", .unit = UNIT_PLAIN}, 0),
        .thread = samples_thread(self->samples, (struct sample_thread){.name = "unknown", .process_name = "unknown"})};
    SCOPED(lines) struct lines lines = lines_over(cursor_over(self->map.bytes, self->map.size), &self->map);
    uint64_t total = 0;
    for (char *line; (line = lines_next(&lines));) {
        if (says_nothing(line))
            continue;
        if (!take_count(line, &sample.weight))
            return error_new("%s:%zu: a folded stack is names, a blank and a whole number", self->path, lines.number);
        if (__builtin_add_overflow(total, sample.weight, &total))
            return error_new("%s:%zu: the counts add up to more than 64 bits hold", self->path, lines.number);
        sample.count = sample.weight;
        sample.first_frame = (uint32_t)stream->frames.count;
        add_frames(self, line, stream);
        sample_stream_add(stream, sample);
    }
    return NULL;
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
    SCOPED(lines) struct lines lines = lines_over(input->head, NULL);
    char *line = NULL;
    uint64_t count = 0;
    while ((line = lines_next(&lines)) && says_nothing(line))
        continue;
    if (!line || !is_text(line) || memchr(input->head.at, '\0', cursor_left(&input->head)))
        return false;
    bool goes_on = !cursor_left(&lines.in) && cursor_left(&input->head) < (size_t)input->status.st_size;
    return goes_on ? strchr(line, ';') != NULL : take_count(line, &count);
}

static struct error *open_stacks(const struct input *input, struct recording *recording)
{
    return text_samples_open(input, recording, read_stacks);
}

const struct format folded_format = {
    .name = "folded stacks", .recognises = recognises, .open = open_stacks, .has_samples = true};
