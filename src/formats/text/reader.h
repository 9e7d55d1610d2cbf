// What the readers of samples in text share. Threads split the lines and look up their frames; the rest goes in turn.
#pragma once

#include "base/line_reader.h"
#include "formats/formats.h"
#include "model/samples.h"

// A line, and the frames that were found in it or below it.
struct text_line {
    char *text; // the format may change it
    size_t number;
    uint64_t count;
    size_t frame_count;
    bool is_unended;
};

struct text_piece {
    struct line_piece text;
    struct text_pass *pass;
    VECTOR(struct text_line) lines; // the first has no text, and is for frames that belong to the piece before
    VECTOR(uint32_t) frames;        // of all lines, as ids of `known`
    struct interner known;          // the frames that its thread has met
    place_vector places;            // by those ids, plus one
};

struct text_samples;

struct text_syntax {
    // At any time. It calls text_piece_add_line() and text_piece_add_frame().
    void (*parse)(struct text_piece *piece, char *line);
    // These go in turn. The places are those of the line's frames.
    place_id (*add_place)(struct text_samples *self, char *frame);
    struct error *(*add_line)(void *context, const struct text_line *line, const place_id *places);
};

struct text_samples {
    struct sample_reader reader;
    const struct text_syntax *syntax;
    struct samples *samples;
    const char *path;
    int descriptor;
    uint64_t size;                     // when it was opened, so that each pass reads the same of a file that grows
    struct interner frames, functions; // as they are written
    place_vector places;               // by frame
    VECTOR(function_id) function_ids;
    bool has_been_read;
};

// Adds a reader that is a struct text_samples.
MUST_CHECK struct error *text_samples_open(const struct input *input, struct recording *recording,
                                           const struct text_syntax *syntax,
                                           struct error *(*read)(struct sample_reader *, struct sample_stream *));
// Hands all lines to the syntax.
MUST_CHECK struct error *text_samples_read(struct text_samples *self, void *context);
place_id text_samples_place(struct text_samples *self, const char *frame);

struct text_line *text_piece_add_line(struct text_piece *piece, char *text);
// To the last line.
void text_piece_add_frame(struct text_piece *piece, const char *frame);
