// The grammar of a line of `perf script --show-mmap-events -F ip,brstack`. Any thread may use it.
#pragma once

#include "base/vector.h"

#include <stdbool.h>

typedef VECTOR(uint64_t) word_vector;

struct script_line {
    enum { LINE_BLANK, LINE_COUNT, LINE_FRAME, LINE_MAPPING, LINE_SAMPLE } kind;
    bool is_bad;         // it cannot be read in full
    uint32_t word_count; // a sample's branches have two each
    uint64_t number;     // the count, the frame's address, or the sampled one
    char *text;          // a mapping's fields, or the name of a sample's event if it has one
};

// Changes the text. Appends a sample's branches to `words`.
void script_line_parse(char *text, struct script_line *out, word_vector *words);

struct mapping_line {
    int64_t pid;
    uint64_t start, offset;
    const char *build_id, *path;
    bool is_executable;
};

// Given a LINE_MAPPING's text, which it changes. False if that cannot be read.
bool script_mapping_parse(char *text, struct mapping_line *out);
