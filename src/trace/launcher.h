// Which programs can be traced, and what brings the runtime into them.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "runtime/protocol.h"

struct launcher {
    char *runtime;  // its path
    int descriptor; // of the runtime, if its own path will not do for the loader; else -1
    struct arena *arena;
    int arena_id;
    size_t preload_count;
    VECTOR(char *) environment; // its last two entries are ours
};

// Release the launcher even on failure.
MUST_CHECK struct error *launcher_init(struct launcher *launcher, struct arena *arena, int arena_id);
void launcher_fini(struct launcher *launcher);

// Says why the program cannot be traced. `name` is what the message calls it. `preload` may be NULL.
MUST_CHECK struct error *launcher_examine(struct launcher *launcher, const char *path, const char *name,
                                          int32_t *preload);
// Our own, with the runtime added. It lives as long as the launcher. Call this once.
char **launcher_environment(struct launcher *launcher, int32_t preload);
// The way for us to the file that another process is about to run. The caller frees it.
char *launcher_path_of(const struct exec_question *question);
