// What `perf script` prints: for each sample a heading, then its frames, innermost first.
#include "base/clock.h"
#include "formats/text/reader.h"

#include <ctype.h>

// NAME PID[/TID] [CPU] TIME: PERIOD EVENT: REST, of which the name, a number, and a time or an event are needed.
struct heading {
    const char *name, *event;
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t time, period;
    bool has_period;
    char *rest;
};

static char *end_of_word(char *at)
{
    while (*at && *at != ' ' && *at != '\t')
        at++;
    return at;
}

// NULL if there are no digits.
static char *read_decimal(char *at, uint64_t *out)
{
    char *start = at;
    for (*out = 0; (unsigned)(*at - '0') <= 9; at++)
        *out = *out * 10 + (uint64_t)(*at - '0');
    return at == start ? NULL : at;
}

static char *read_id(char *at, int32_t *out)
{
    uint64_t number = 0;
    char *end = read_decimal(at + (*at == '-'), &number);
    *out = *at == '-' ? -1 : (int32_t)number;
    return end;
}

// These return the next word, or `at` if the field is not there.
static char *read_cpu(char *at, struct heading *out)
{
    int32_t cpu = 0;
    char *end = *at == '[' ? read_id(at + 1, &cpu) : NULL;
    out->cpu = (uint32_t)cpu;
    return end && *end == ']' ? skip_blanks(end + 1) : at;
}

static char *read_time(char *at, struct heading *out)
{
    uint64_t seconds = 0, fraction = 0;
    char *point = read_decimal(at, &seconds), *end = point && *point == '.' ? read_decimal(point + 1, &fraction) : NULL;
    if (!end || *end != ':')
        return at;
    for (ptrdiff_t digits = end - point - 1; digits < 9; digits++)
        fraction *= 10;
    out->time = seconds * SECOND + fraction;
    return skip_blanks(end + 1);
}

// Tries the fields that follow the name, from `at` on. Returns the end of the event's name in `event_end`.
static bool read_fields(char *at, bool needs_time, struct heading *out, char **event_end)
{
    *out = (struct heading){.event = "samples"};
    at = read_id(at, &out->pid);
    out->tid = out->pid;
    if (at && *at == '/')
        at = read_id(at + 1, &out->tid);
    if (!at || !isblank((uint8_t)*at))
        return false;
    char *time = read_cpu(skip_blanks(at), out);
    at = read_time(time, out);
    bool has_time = at != time;
    char *after = read_decimal(at, &out->period);
    char *event = after && isblank((uint8_t)*after) ? skip_blanks(after) : at, *end = end_of_word(event);
    *event_end = end > event && end[-1] == ':' ? end - 1 : NULL;
    out->has_period = after && (*event_end ? event != at : !*after);
    out->event = *event_end ? event : out->event;
    out->rest = *event_end ? skip_blanks(end) : out->has_period ? after : at;
    return has_time || (!needs_time && *event_end);
}

// A name may hold blanks and numbers, so the fields are tried after each of its words.
static bool read_heading(char *line, struct heading *out)
{
    char *name = skip_blanks(line), *event_end = NULL;
    for (int needs_time = 1; needs_time >= 0; needs_time--) {
        for (char *end = end_of_word(name); *end; end = end_of_word(skip_blanks(end))) {
            if (!read_fields(skip_blanks(end), needs_time, out, &event_end))
                continue;
            *end = '\0';
            if (event_end)
                *event_end = '\0';
            out->name = name;
            return true;
        }
    }
    return false;
}

// Cuts (FILE) off the end, where a symbol may have parentheses of its own.
static const char *take_file(char *text)
{
    char *at = text + strlen(text);
    if (at == text || at[-1] != ')')
        return "unknown";
    int depth = 0;
    char *close = at - 1;
    do
        at--, depth += (*at == ')') - (*at == '(');
    while (depth && at > text);
    if (depth || (at > text && at[-1] != ' '))
        return "unknown";
    *close = *at = '\0';
    if (at > text)
        at[-1] = '\0';
    return strcmp(at + 1, "[unknown]") == 0 ? "unknown" : at + 1;
}

// ADDRESS SYMBOL+OFFSET (FILE)
static bool is_frame(const char *text)
{
    const char *rest = text_read_hexadecimal(text, &(uint64_t){0});
    return rest > text && (!*rest || *rest == ' ' || *rest == '\t');
}

static place_id add_place(struct text_samples *self, char *frame)
{
    uint64_t address = 0;
    char *symbol = skip_blanks(frame + (text_read_hexadecimal(frame, &address) - frame));
    const char *path = take_file(symbol);
    char *offset = strrchr(symbol, '+');
    if (offset && text_starts_with(offset, "+0x"))
        *offset = '\0';
    struct place place = {address, .module = samples_module(self->samples, path, ""),
                          .is_named = *symbol && strcmp(symbol, "[unknown]") != 0};
    if (!place.is_named) {
        place.function = samples_add_unnamed(self->samples, place.module, path, address);
        return samples_add_place(self->samples, place);
    }
    SCOPED(memory) char *key = memory_format("%u %s", place.module, symbol);
    uint32_t id = interner_add(&self->functions, key);
    if (id == self->function_ids.count)
        vector_push(&self->function_ids, catalog_add_function(&self->samples->recording->catalog,
                                                              (struct function){symbol, .module = place.module}));
    place.function = self->function_ids.items[id];
    return samples_add_place(self->samples, place);
}

static void parse(struct text_piece *piece, char *line)
{
    if (*line == '\t' && is_frame(skip_blanks(line)))
        text_piece_add_frame(piece, skip_blanks(line));
    else if (*line)
        text_piece_add_line(piece, line);
}

struct pass {
    struct text_samples *self;
    struct sample_stream *stream;
    struct sample sample;
    bool is_open;
    VECTOR(char) heading_frame; // which counts if no others follow
};

static void close_sample(struct pass *pass)
{
    const char *frame = pass->heading_frame.items;
    if (!pass->is_open)
        return;
    if (pass->stream->frames.count == pass->sample.first_frame)
        vector_push(&pass->stream->frames, text_samples_place(pass->self, is_frame(frame) ? frame : "0"));
    sample_stream_add(pass->stream, pass->sample);
    pass->is_open = false;
}

static bool is_same_event(const struct pass *pass, const char *name)
{
    const struct samples *samples = pass->self->samples;
    return samples->events.count && strcmp(samples->events.items[pass->sample.event].name, name) == 0;
}

static bool is_same_thread(const struct pass *pass, const struct heading *heading)
{
    const struct samples *samples = pass->self->samples;
    const struct sample_thread *last = samples->threads.count ? &samples->threads.items[pass->sample.thread] : NULL;
    return last && last->tid == heading->tid && last->pid == heading->pid && strcmp(last->name, heading->name) == 0;
}

static void open_sample(struct pass *pass, const struct heading *heading)
{
    struct samples *samples = pass->self->samples;
    struct sample *sample = &pass->sample;
    if (!is_same_event(pass, heading->event)) {
        bool is_clock = text_starts_with(heading->event, "cpu-clock") || text_starts_with(heading->event, "task-clock");
        enum unit unit = is_clock && heading->has_period ? UNIT_NANOSECONDS : UNIT_PLAIN;
        sample->event = samples_event(samples, (struct sample_event){.name = heading->event, .unit = unit}, 0);
    }
    if (!is_same_thread(pass, heading))
        sample->thread =
            samples_thread(samples, (struct sample_thread){heading->pid, heading->tid, heading->name, heading->name});
    sample->time = heading->time;
    sample->weight = heading->has_period ? heading->period : 1;
    sample->cpu = heading->cpu;
    sample->first_frame = (uint32_t)pass->stream->frames.count;
    pass->heading_frame.count = 0;
    vector_append(&pass->heading_frame, heading->rest, strlen(heading->rest) + 1);
    pass->is_open = true;
}

// False if the line is of no known kind.
static bool read_line(struct pass *pass, char *line)
{
    struct heading heading;
    if (*line == '#' || strstr(line, "PERF_RECORD_"))
        return true;
    if (read_heading(line, &heading)) {
        close_sample(pass);
        open_sample(pass, &heading);
        return true;
    }
    // Other indented lines give a frame's source line, or registers.
    if (pass->is_open && isblank((uint8_t)*line) && is_frame(skip_blanks(line)))
        vector_push(&pass->stream->frames, text_samples_place(pass->self, skip_blanks(line)));
    return isblank((uint8_t)*line);
}

static struct error *add_line(void *context, const struct text_line *line, const place_id *places)
{
    struct pass *pass = context;
    struct text_samples *self = pass->self;
    if (line->text && !read_line(pass, line->text)) {
        if (!line->is_unended)
            return error_new("%s:%zu: neither the heading of a sample nor a frame, as 'perf script' prints them",
                             self->path, line->number);
        if (!self->has_been_read)
            samples_warn(self->samples, self->path, memory_format("the text is cut off; this is all that it holds"));
    }
    vector_append(&pass->stream->frames, places, pass->is_open ? line->frame_count : 0);
    return NULL;
}

static struct error *read_samples(struct sample_reader *reader, struct sample_stream *stream)
{
    struct pass pass = {.self = (struct text_samples *)reader, .stream = stream, .sample.count = 1};
    struct error *error = text_samples_read(pass.self, &pass);
    close_sample(&pass);
    vector_fini(&pass.heading_frame);
    return error;
}

static bool recognises(const struct input *input)
{
    SCOPED(line_reader) struct line_reader *lines = line_reader_create_over(input->head.at, cursor_left(&input->head));
    struct heading heading;
    for (char *line; (line = line_reader_next(lines));) {
        if (strcmp(line, "# ========") == 0 || strstr(line, " PERF_RECORD_"))
            return true;
        if (*line && *line != '#')
            return read_heading(line, &heading);
    }
    return false;
}

static struct error *open_samples(const struct input *input, struct recording *recording)
{
    static const struct text_syntax syntax = {parse, add_place, add_line};
    TRY(text_samples_open(input, recording, &syntax, read_samples));
    recording->samples->has_threads = recording->samples->has_times = true;
    return NULL;
}

const struct format perf_script_format = {
    .name = "perf script", .recognises = recognises, .open = open_samples, .has_samples = true};
