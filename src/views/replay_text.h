// Makes text of a replay's lines. Each stands for itself, so several threads can do that at once.
#pragma once

#include "views/replay.h"
#include "views/replay_fields.h"

// Past this depth a line states its depth, or the output would grow with the square of it.
enum { REPLAY_INDENT_LIMIT = 1024 };

// What all the lines of a task have in common.
struct replay_column {
    size_t indent; // in levels
    uint8_t tid_length;
    char tid_text[16]; // " [tid] | "
};

// Nothing that a line refers to changes after the line is made.
struct replay_layout {
    const struct replay_options *options;
    struct replay_fields fields;
    VECTOR(struct replay_column) columns; // by task
};

// Consecutive lines.
struct replay_block {
    VECTOR(struct replay_line) lines;
    byte_vector notes;
    uint64_t first_number;
    bool has_header;
};

// For one thread. All zeroes but the layout to start with.
struct replay_printer {
    const struct replay_layout *layout;
    VECTOR(struct replay_label) labels; // by function
    byte_vector text;
};

// Replaces the printer's text.
void replay_printer_print(struct replay_printer *printer, const struct replay_block *block);
void replay_printer_fini(struct replay_printer *printer);
