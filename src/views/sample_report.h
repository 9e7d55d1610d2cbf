// A table of where samples fell, in simpleperf's layout.
#pragma once

#include "base/output.h"
#include "model/rules.h"
#include "model/sample_choice.h"

// As the user wrote them.
struct sample_report_options {
    const char *sort, *callgraph, *max_stack, *percent_limit, *csv_separator;
    bool children, no_children, full_callgraph, branches;
    bool counts_samples, raw_period, event_count, csv, is_json, no_show_ip;
    string_vector comms, dsos, symbols;
    struct sample_choice_options choice;
};

// `rules` may be NULL. `has_rows` tells whether any sample was left to show.
MUST_CHECK struct error *sample_report_print(struct samples *samples, struct rules *rules,
                                             const struct sample_report_options *options, struct output *out,
                                             bool *has_rows);
