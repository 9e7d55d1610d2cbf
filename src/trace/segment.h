// System V shared memory that is the owner's alone and goes when its last user does. It needs no descriptor, and
// Linux lets a process attach to it by its id until then.
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct segment {
    int id;
    void *bytes; // NULL if there is none
};

MUST_CHECK struct error *segment_init(struct segment *segment, size_t size);
void segment_fini(struct segment *segment);
// Makes it another user's alone. We can still use it.
void segment_give(const struct segment *segment, uid_t user);
// Whether any other process has it attached.
bool segment_is_shared(const struct segment *segment);
