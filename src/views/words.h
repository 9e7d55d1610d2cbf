// What the graphical views and the exports say about a recording. All results are safe to print.
#pragma once

#include "model/query.h"
#include "views/style.h"

struct short_text {
    char text[AMOUNT_ROOM];
};

// As put_amount(), without padding, and with zero as a number.
struct short_text amount_text(uint64_t value, enum unit unit);
struct short_text percent_text(uint64_t part, uint64_t whole);

// These live as long as the recording.
// The file name of its program, or else its own.
const char *recording_title(struct recording *recording);
const char *task_name(struct recording *recording, const struct task *task);
// With its id.
const char *task_label(struct recording *recording, const struct task *task);
// What the query's times measure: "time", "weight", "ticks", or the name of an event.
const char *query_measure(const struct query *query);
// "calls" or "samples".
const char *query_counts(const struct query *query);

// How many of the first `limit` bytes of printable text make whole characters.
int text_clip(const char *text, size_t limit);
// Printable text as the content of an XML or HTML element.
void output_markup(struct output *out, const char *text);
