// Follows a recording while it is made. The recorder calls it on its own thread, so it must not wait for anything.
#pragma once

#include "model/recording.h"

// It stands first in its owner's state. The recording lives as long as the recorder.
struct watcher {
    // Gets each task's calls, after the filter, in place of the file. May be NULL.
    void (*take_calls)(struct watcher *watcher, struct recording *recording, struct call_batch batch);
    // Called at the start, and then about 20 times a second. All calls up to `time` have been written or taken, but
    // for entries that the filter holds back.
    void (*catch_up)(struct watcher *watcher, struct recording *recording, uint64_t time);
};

struct recorder;

// recorder_run() with no file, for a watcher that takes the calls.
MUST_CHECK struct error *recorder_run_unwritten(struct recorder *recorder, int *status);
