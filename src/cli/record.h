// What `record` and `live` share.
#pragma once

#include "cli/commands.h"
#include "trace/recorder.h"

struct record_settings {
    struct filter_options filter;
    struct recorder_options recorder;
    const char *output;
    bool summarizes;
};

extern const struct option_group tracing_group; // struct record_settings

#define RECORDING_NAME "calltrie.data"

// `operands` are the program and its arguments.
MUST_CHECK struct error *record_prepare(struct record_settings *settings, char **operands, const char *name,
                                        int *status, struct recorder **out);
