// Drops calls from one task's stream by their names, depths and durations.
//
// A call is shown if it is both visible and kept. Its callers alone decide whether it is visible: -F, -N, -D, -H, -Z.
// It is kept if a callee is, if it has the trace trigger, or if it lasts long enough (-t) and is wanted (-C,
// --through). An entry is held back until that is known, so memory follows the depth of the stack and nothing else.
#pragma once

#include "model/rules.h"

struct prune_frame {
    struct call_event entry; // its note is in `held_notes`
    uint64_t threshold;
    uint32_t least_size;
    int32_t levels; // that may be shown below it
    uint32_t state;
};

struct prune {
    struct rules *rules;
    VECTOR(struct prune_frame) stack; // the first frame stands for the options themselves
    size_t kept;                      // so many frames are known to be kept, and have been passed on
    byte_vector held_notes;
    struct call_buffer out;
};

void prune_init(struct prune *prune, struct rules *rules, uint64_t threshold);
void prune_fini(struct prune *prune);
// The result is valid until the next call.
struct call_batch prune_batch(struct prune *prune, struct call_batch batch);
