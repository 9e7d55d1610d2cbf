#include "formats/text/reader.h"

#include <fcntl.h>

struct text_pass {
    struct text_samples *self;
    void *context;
};

struct text_line *text_piece_add_line(struct text_piece *piece, char *text)
{
    const struct line_reader *lines = &piece->text.lines;
    return vector_push(&piece->lines, (struct text_line){text, lines->number, .is_unended = lines->is_unended});
}

void text_piece_add_frame(struct text_piece *piece, const char *frame)
{
    vector_push(&piece->frames, interner_add(&piece->known, frame));
    vector_last(&piece->lines)->frame_count++;
}

place_id text_samples_place(struct text_samples *self, const char *frame)
{
    uint32_t id = interner_add(&self->frames, frame);
    if (id == self->places.count) {
        SCOPED(memory) char *copy = memory_require(strdup(frame));
        vector_push(&self->places, self->syntax->add_place(self, copy));
    }
    return self->places.items[id];
}

static void parse_piece(void *worker)
{
    struct text_piece *piece = worker;
    piece->lines.count = piece->frames.count = 0;
    vector_reserve(&piece->frames, 0);
    text_piece_add_line(piece, NULL);
    for (char *line; (line = line_reader_next(&piece->text.lines));)
        piece->pass->self->syntax->parse(piece, line);
    vector_extend(&piece->places, piece->known.strings.count);
}

// Makes places of the ids.
static void place_frames(struct text_piece *piece, uint32_t *frames, size_t count)
{
    for (uint32_t *frame = frames; frame < frames + count; frame++) {
        place_id *known = &piece->places.items[*frame];
        if (UNLIKELY(!*known))
            *known = text_samples_place(piece->pass->self, piece->known.strings.items[*frame]) + 1;
        *frame = *known - 1;
    }
}

static struct error *add_piece(void *worker)
{
    struct text_piece *piece = worker;
    uint32_t *frames = piece->frames.items;
    vector_each (line, &piece->lines) {
        place_frames(piece, frames, line->frame_count);
        TRY(piece->pass->self->syntax->add_line(piece->pass->context, line, frames));
        frames += line->frame_count;
    }
    return NULL;
}

struct error *text_samples_read(struct text_samples *self, void *context)
{
    SCOPED(line_reader) struct line_reader *lines = NULL;
    TRY(line_reader_create_again(self->path, self->descriptor, self->size, &lines));
    struct text_pass pass = {self, context};
    size_t count = line_reader_workers(lines, self->samples->recording->jobs);
    SCOPED(memory) struct text_piece *pieces = NEW_ARRAY(struct text_piece, count);
    for (size_t i = 0; i < count; i++)
        pieces[i].pass = &pass;
    struct error *error =
        line_reader_share(lines, pieces, sizeof(*pieces), count, (struct line_work){parse_piece, add_piece});
    for (struct text_piece *piece = pieces; piece < pieces + count; piece++) {
        vector_fini(&piece->lines);
        vector_fini(&piece->frames);
        interner_fini(&piece->known);
        vector_fini(&piece->places);
    }
    self->has_been_read = true;
    return error;
}

static void destroy(struct sample_reader *reader)
{
    struct text_samples *self = (struct text_samples *)reader;
    close(self->descriptor);
    interner_fini(&self->frames);
    interner_fini(&self->functions);
    vector_fini(&self->places);
    vector_fini(&self->function_ids);
    free(self);
}

struct error *text_samples_open(const struct input *input, struct recording *recording,
                                const struct text_syntax *syntax,
                                struct error *(*read)(struct sample_reader *, struct sample_stream *))
{
    int descriptor = fcntl(input->descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return error_system("%s", input->path);
    struct text_samples *self = NEW(struct text_samples);
    *self = (struct text_samples){{read, destroy},
                                  syntax,
                                  .path = string_pool_add(&recording->pool, input->path),
                                  .descriptor = descriptor,
                                  .size = (uint64_t)input->status.st_size};
    self->samples = samples_add_reader(recording, &self->reader);
    self->samples->input_size += self->size;
    self->samples->chosen_event = input->options->event;
    return NULL;
}
