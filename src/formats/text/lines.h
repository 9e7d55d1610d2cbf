// What the readers of samples in text share: the lines of a file, however it was saved.
#pragma once

#include "base/file.h"
#include "formats/formats.h"
#include "model/samples.h"

struct lines {
    struct cursor in;
    const struct file_map *map; // NULL for a file's head
    char ending;
    size_t number, forgotten;
    VECTOR(char) line;
};

struct lines lines_over(struct cursor text, const struct file_map *map);
// The next line without the blanks at its end, or NULL. The caller may change it.
char *lines_next(struct lines *lines);
void lines_fini(struct lines *lines);
SCOPE_FINISHES(lines)

struct text_samples {
    struct sample_reader reader;
    struct samples *samples;
    struct file_map map;
    const char *path;
    struct interner frames, functions; // as they are written
    VECTOR(place_id) places;           // by frame
    VECTOR(function_id) function_ids;
    bool has_been_read;
};

// Adds a reader that is a struct text_samples.
MUST_CHECK struct error *text_samples_open(const struct input *input, struct recording *recording,
                                           struct error *(*read)(struct sample_reader *, struct sample_stream *));
