// Opens a recording of any format, which is told from its content.
#pragma once

#include "model/recording.h"

#include <sys/stat.h>

struct input_options {
    enum demangling demangling;
    const char *instrumentation_map; // for XRay logs; may be NULL
    size_t jobs;                     // as for workers_count()
    bool keeps_going;                // past records that do not pair up
    bool keeps_ticks;                // even where they could be made nanoseconds
    bool wants_cpus;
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
};

extern const struct format calltrie_format, xray_format;

// A path of "-" is the standard input. A pipe is first copied to a temporary file.
MUST_CHECK struct error *formats_open(const char *path, const struct input_options *options, struct recording **out);
// The descriptor stays the caller's, and `path` is only what messages call it.
MUST_CHECK struct error *formats_open_descriptor(const char *path, int descriptor, const struct input_options *options,
                                                 struct recording **out);
// Whether `path` names a recording, or a pipe that may bring one. It takes nothing from the pipe.
bool formats_recognise(const char *path);
