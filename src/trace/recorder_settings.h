// The recorder's options, parsed and checked against each other.
#pragma once

#include "trace/recorder.h"
#include "trace/store.h"

#include <signal.h>

struct recorder_settings {
    struct store_options store;
    uint64_t duration;
    uint32_t signal_actions[NSIG];
    uint64_t signals; // as in the arena
};

// Also tells the rules of what signals may do.
MUST_CHECK struct error *recorder_settings_parse(const struct recorder_options *options, struct rules *rules,
                                                 struct recorder_settings *out);
