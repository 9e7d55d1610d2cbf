// What the table of a trace's functions shares with the difference of two.
#pragma once

#include "views/report.h"
#include "views/table.h"

enum field {
    TOTAL,
    TOTAL_AVG,
    TOTAL_MIN,
    TOTAL_MAX,
    P50,
    P90,
    P99,
    SELF,
    SELF_AVG,
    SELF_MIN,
    SELF_MAX,
    TID,
    CALLS,
    SIZE,
    FIELD_COUNT,
    NAME = FIELD_COUNT, // only a key to sort by
};

enum { NAME_RULE = 20 }; // the length of the line below the heading of the functions

#define BIT(field) (1U << (field))

struct layout {
    uint32_t shown, needed;
    enum field keys[FIELD_COUNT + 1];
    size_t key_count;
    enum table_format format;
    bool by_task, has_source;
};

struct line {
    uint64_t values[FIELD_COUNT];
    const char *name;
    const struct function *function; // NULL for a task
};

typedef VECTOR(struct line) line_vector;

#define each_shown(field, layout)                                \
    for (enum field field = 0; (field) < FIELD_COUNT; (field)++) \
        if ((layout)->shown & BIT(field))

MUST_CHECK struct error *report_parse_layout(const struct report_options *options, struct layout *layout);
const char *report_heading(enum field field);
// In no order.
MUST_CHECK struct error *report_list_lines(struct query *query, const struct layout *layout, line_vector *lines);
