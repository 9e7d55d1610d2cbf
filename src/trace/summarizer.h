// Keeps a summary in place of the events, and replaces its file with a newer one now and then.
#pragma once

#include "model/summary.h"
#include "trace/recorder.h"

struct summarizer {
    struct watcher watcher;
    struct recording *recording;
    struct summary *summary;
    int descriptor;  // of the file that stands at the path now
    int replaced;    // the one before, which keeps its mark for a reader that has just opened it
    bool is_regular; // else it is written once, at the end
    uint64_t start, due;
};

// Give its watcher to recorder_create(), whose `name` must be the file's path.
void summarizer_init(struct summarizer *summarizer);
void summarizer_fini(struct summarizer *summarizer);
SCOPE_FINISHES(summarizer)

// In place of recorder_run().
MUST_CHECK struct error *summarizer_run(struct summarizer *summarizer, struct recorder *recorder, int descriptor,
                                        int *status);
