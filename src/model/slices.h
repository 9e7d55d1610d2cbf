// Reads all of a query's calls with several threads, each of which takes a slice of a task at a time.
#pragma once

#include "model/query.h"

// Consecutive events of a task, and the calls that are open where they begin.
struct call_slice {
    struct call_batch batch;
    // Of the calls that the same folder's last slice left open, so many still are; `opened` has the entries of those
    // above them, outermost first. The others have ended in the slices of other folders.
    size_t kept;
    struct call_batch opened;
    bool follows_entry; // the event before its first is an entry
};

// How a view takes slices. Each thread has a folder, which holds the view's own state.
struct folding {
    void *(*begin)(void *context);
    // At any time. Which folder gets which slice is chance, so that must not show in the result.
    void (*fold)(void *folder, const struct call_slice *slice);
    // After each fold, one folder at a time and in the order of the slices.
    void (*gather)(void *folder);
    // On the caller's thread, when all is read.
    void (*end)(void *folder);
};

// The events that the folders get may lack their NOTE_VALUES.
MUST_CHECK struct error *query_fold(struct query *query, const struct folding *folding, void *context);

// All of one task, then all of the next. The consumer gets one batch at a time, on any thread.
MUST_CHECK struct error *query_by_task(struct query *query, call_consumer *consume, void *context);
// The same, but it ends early once the consumer has left `*failure` other than zero.
MUST_CHECK struct error *query_by_task_until(struct query *query, call_consumer *consume, void *context,
                                             const int *failure);
