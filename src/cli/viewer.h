// Prints the calls of a running program. A thread of its own follows the file, so the program never waits for the
// terminal.
#pragma once

#include "formats/calltrie/follow.h"
#include "trace/watcher.h"
#include "views/replay.h"

#include <pthread.h>
#include <semaphore.h>

// Set the first four before the program runs, and leave the rest zero.
struct viewer {
    struct follower_options file;
    const struct replay_options *options;
    const char *color; // the text of --color, or NULL
    bool no_pager;

    struct watcher watcher;
    uint64_t start;
    bool has_started; // it does not for a program that ends at once
    pthread_t thread;
    sem_t news;
    uint64_t written, shown; // the times up to which calls are in the file, and have been printed
    bool is_over;
    // The thread's, until it has ended.
    struct recording *recording;
    struct query *query;
    struct replay *replay;
    struct call_source *round; // NULL between rounds
    struct output *out;
    struct error *error;
};

struct watcher *viewer_watcher(struct viewer *viewer);
// Once the file is complete, and only if it `has_started`: prints the rest.
MUST_CHECK struct error *viewer_finish(struct viewer *viewer);
void viewer_fini(struct viewer *viewer);
SCOPE_FINISHES(viewer)
