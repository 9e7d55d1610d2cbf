// Opens a recording of any format, which is told from its content.
#pragma once

#include "model/recording.h"
#include "symbols/dso.h"

#include <sys/stat.h>

// How much of a recording is wanted. A reader may always give more.
enum input_extent { INPUT_WHOLE, INPUT_TASKS, INPUT_FACTS };

struct input_options {
    enum input_extent extent;
    enum demangling demangling;
    const char *instrumentation_map; // for XRay logs; may be NULL
    size_t jobs;                     // as for workers_count()
    bool keeps_going;                // past records that do not pair up
    bool keeps_ticks;                // even where they could be made nanoseconds
    bool wants_cpus;
    struct symbol_options symbols; // for samples
    const char *event;             // the one of their events to look at; may be NULL
    struct recording *joined; // if not NULL, a recording of samples that this input is added to, and that is returned
};

// A file or folder whose format is not known yet.
struct input {
    const char *path;
    int descriptor; // can seek; it is open until the format's open() returns
    struct stat status;
    struct cursor head; // a file's first few thousand bytes
    const struct input_options *options;
};

struct format {
    const char *name;
    bool (*recognises)(const struct input *input);
    // Fills in an empty recording.
    struct error *(*open)(const struct input *input, struct recording *recording);
    bool has_samples; // so that open() may also add to a recording of samples
};

#define STILL_BEING_WRITTEN "the recording is still being written; this is what it holds so far"

extern const struct format calltrie_format, xray_format, uftrace_format;
extern const struct format perf_format, perf_script_format, folded_format, pprof_format;

// A path of "-" is the standard input. A pipe is first copied to a temporary file.
MUST_CHECK struct error *formats_open(const char *path, const struct input_options *options, struct recording **out);
// The descriptor stays the caller's, and `path` is only what messages call it.
MUST_CHECK struct error *formats_open_descriptor(const char *path, int descriptor, const struct input_options *options,
                                                 struct recording **out);
// Whether `path` names a recording, or a pipe that may bring one. It takes nothing from the pipe.
bool formats_recognise(const char *path);
