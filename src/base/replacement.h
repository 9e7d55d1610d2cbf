// A file that takes the place of an earlier one only when it is complete.
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct replacement {
    int descriptor;
    char *path;
    char *draft; // what is being written; NULL for a device or a pipe, which is written directly
};

// `mode` is for a new file, less the umask. An earlier file keeps its own, and a link keeps pointing to it.
MUST_CHECK struct error *replacement_create(const char *path, mode_t mode, struct replacement **out);
MUST_CHECK struct error *replacement_commit(struct replacement *replacement);
// Removes what was written, unless it has been committed.
void replacement_destroy(struct replacement *replacement);
SCOPE_DESTROYS(replacement)
