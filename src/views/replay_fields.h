// The columns to the left of a replay's calls.
#pragma once

#include "model/query.h"
#include "views/style.h"

enum replay_field {
    FIELD_DURATION,
    FIELD_TID,
    FIELD_ADDRESS,
    FIELD_TIME,
    FIELD_DELTA,
    FIELD_ELAPSED,
    FIELD_TASK,
    FIELD_MODULE
};

enum { USUAL_FIELDS = 1 << FIELD_DURATION | 1 << FIELD_TID };

struct replay_fields {
    const struct query *query;
    uint32_t chosen;
    int leading; // a field that stands first, because -r was given in its terms; or -1
    int tid_width;
    bool color;
    uint64_t origin;
};

// A plain line has no more to it than its shape.
enum line_flags { LINE_ENTRY = 1, LINE_EXIT = 2, LINE_SHAPE = LINE_ENTRY | LINE_EXIT, LINE_NOTES = 4, LINE_KINDS = 8 };

// An entry, an exit, or both for a call that makes none. With neither, it is the gap between two tasks.
struct replay_line {
    uint64_t time, previous_time; // of its first event, and of the task's line before or else zero
    uint64_t duration;
    uint32_t task, depth;
    function_id function;
    uint32_t entry_note, exit_note;
    uint8_t flags;
    uint8_t entry_kind, exit_kind; // with LINE_KINDS, either may be an unusual enum call_kind
};

MUST_CHECK struct error *replay_fields_parse(const char *text, uint32_t *chosen);
void replay_fields_init(struct replay_fields *fields, const struct query *query, uint32_t chosen, bool color);
void replay_fields_print_header(const struct replay_fields *fields, byte_vector *out);
// Up to and including the bar. With no `line`, blanks.
void replay_fields_print(const struct replay_fields *fields, const struct replay_line *line, byte_vector *out);
