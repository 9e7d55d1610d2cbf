// Runs a program with the runtime in it, and writes its calls to a file.
#pragma once

#include "trace/planner.h"
#include "trace/watcher.h"

struct recorder_options {
    const struct filter_options *filter;
    struct planner_options planner;
    bool no_randomize;
    const char *pid, *duration, *ring, *max_size, *rotate; // as the user wrote them
    string_vector signals;
    struct watcher *watcher; // may be NULL
};

struct recorder;

// Finds all that can be found wrong before anything is written or run. `arguments` are the program's, if any, and
// `name` is what messages call the recording. On failure, `status` may be set to what a shell would exit with.
MUST_CHECK struct error *recorder_create(const struct recorder_options *options, char **arguments, const char *name,
                                         const struct notices *notices, int *status, struct recorder **out);
// Returns when the program and all that it started have ended. `status` is its exit status, or minus a signal.
MUST_CHECK struct error *recorder_run(struct recorder *recorder, int descriptor, int *status);
// Gives the recording's warnings, and says why a filter or -P found nothing.
void recorder_explain(struct recorder *recorder);
void recorder_destroy(struct recorder *recorder);
SCOPE_DESTROYS(recorder)
