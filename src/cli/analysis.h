// What all commands that read a recording do before and after their own view.
#pragma once

#include "cli/commands.h"
#include "cli/pager.h"
#include "formats/formats.h"
#include "model/query.h"

struct analysis_settings {
    string_vector inputs;
    const char *demangle, *color, *output, *instrumentation_map, *jobs, *event;
    struct symbol_options symbols;
    bool no_pager, keeps_going;
    // The rest is set by a command, not by an option.
    bool keeps_ticks, wants_cpus; // see struct input_options
    bool writes_recording;        // so that a new output file is the owner's alone
    enum input_extent extent;     // with less than the whole, there is no query
    bool wants_sources;           // where they can be found; nothing is said where they cannot
    bool outlives_reader;         // its exit status matters, so it goes on when nobody reads its output
    struct filter_options filter;
};

// For a command whose settings start with a struct analysis_settings.
#define ANALYSIS_USES                                                                                   \
    {&filter_group, offsetof(struct analysis_settings, filter)}, {&input_group, 0}, {&output_group, 0}, \
        {&display_group, 0}, {&sample_input_group, 0}

struct analysis {
    struct recording *recording;
    struct query *query;
    struct pager *pager;
    struct output *out;
};

MUST_CHECK struct error *analysis_input_options(const struct analysis_settings *settings, struct input_options *out);
// Appends the recordings that the options or operands name, or else the usual one.
MUST_CHECK struct error *analysis_list_inputs(const struct analysis_settings *settings, char **operands,
                                              string_vector *out);
// Opens the recordings that the options or operands name, as one.
MUST_CHECK struct error *analysis_read(struct analysis *analysis, const struct analysis_settings *settings,
                                       char **operands);
// Does that, and goes on to analysis_begin().
MUST_CHECK struct error *analysis_open(struct analysis *analysis, const struct analysis_settings *settings,
                                       char **operands);
// Opens one recording and makes its query, but no output. `map` stands in for that of -m, unless it is NULL.
MUST_CHECK struct error *analysis_open_other(struct analysis *analysis, const struct analysis_settings *settings,
                                             const char *path, const char *map);
// The file of -o, or standard output. `mode` is for a new file.
MUST_CHECK struct error *analysis_open_output(const struct analysis_settings *settings, mode_t mode,
                                              struct pager **out);
// Refuses an output that would take the place of this input.
MUST_CHECK struct error *analysis_check_output(const struct analysis_settings *settings, const char *input);
// Given the recording, makes the query and the output.
MUST_CHECK struct error *analysis_begin(struct analysis *analysis, const struct analysis_settings *settings);
// Refuses samples and summaries, for a command that needs each call.
MUST_CHECK struct error *analysis_need_trace(const struct analysis *analysis, const char *command);
// Gives the recording's warnings.
void analysis_warn(const struct analysis *analysis);
// Ends the output, then gives the recording's warnings and, if `has_queried`, says why a filter found nothing.
MUST_CHECK struct error *analysis_end(struct analysis *analysis, bool has_queried);
void analysis_fini(struct analysis *analysis);
SCOPE_FINISHES(analysis)
