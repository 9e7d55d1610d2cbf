#include "formats/text/lines.h"

#include "base/text.h"

#include <ctype.h>

enum { FORGET_STEP = 4 << 20, HEAD_SIZE = 1 << 20 };

struct lines lines_over(struct cursor text, const struct file_map *map)
{
    char start[4] = "";
    memcpy(start, text.at, MIN(cursor_left(&text), sizeof(start) - 1));
    text.at += text_mark_size(start);
    size_t head = MIN(cursor_left(&text), HEAD_SIZE);
    bool has_only_returns = memchr(text.at, '\r', head) && !memchr(text.at, '\n', MIN(cursor_left(&text), head + 1));
    return (struct lines){.in = text, .map = map, .ending = has_only_returns ? '\r' : '\n'};
}

char *lines_next(struct lines *lines)
{
    size_t left = cursor_left(&lines->in);
    if (!left)
        return NULL;
    const uint8_t *start = lines->in.at, *end = memchr(start, lines->ending, left);
    size_t length = end ? (size_t)(end - start) : left;
    lines->in.at += length + (end != NULL);
    lines->number++;
    while (length && isspace(start[length - 1]))
        length--;
    char *line = memcpy(vector_reserve(&lines->line, length + 1), start, length);
    line[length] = '\0';
    if (lines->map && (size_t)(start - lines->map->bytes) > lines->forgotten + FORGET_STEP) {
        lines->forgotten = (size_t)(start - lines->map->bytes);
        file_map_forget(lines->map, lines->forgotten, 0);
    }
    return line;
}

void lines_fini(struct lines *lines)
{
    vector_fini(&lines->line);
}

static void destroy(struct sample_reader *reader)
{
    struct text_samples *self = (struct text_samples *)reader;
    file_map_fini(&self->map);
    interner_fini(&self->frames);
    interner_fini(&self->functions);
    vector_fini(&self->places);
    vector_fini(&self->function_ids);
    free(self);
}

struct error *text_samples_open(const struct input *input, struct recording *recording,
                                struct error *(*read)(struct sample_reader *, struct sample_stream *))
{
    struct file_map map;
    TRY(file_map_init(&map, input->descriptor, input->path));
    struct text_samples *self = NEW(struct text_samples);
    *self = (struct text_samples){
        .reader = {read, destroy}, .map = map, .path = string_pool_add(&recording->pool, input->path)};
    self->samples = samples_add_reader(recording, &self->reader);
    self->samples->input_size += map.size;
    self->samples->chosen_event = input->options->event;
    return NULL;
}
