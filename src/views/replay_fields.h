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
    uint64_t origin;
};

struct replay_line {
    uint32_t task;
    function_id function;
    uint64_t time, previous_time, duration;
    bool has_duration;
};

MUST_CHECK struct error *replay_fields_parse(const char *text, uint32_t *chosen);
void replay_fields_init(struct replay_fields *fields, const struct query *query, uint32_t chosen);
void replay_fields_print_header(const struct replay_fields *fields, struct output *out);
// Up to and including the bar. With no `line`, blanks.
void replay_fields_print(const struct replay_fields *fields, const struct replay_line *line, struct output *out);
