// A function that ends in a tail call leaves no frame on the stack. Where the sampled branches show just one chain of
// tail calls that can have led from a call to the next frame, that chain is put back.
#pragma once

#include "pgo/counters.h"
#include "pgo/source.h"

struct tail_calls;

// Chains are at most `depth_limit` long.
struct tail_calls *tail_calls_create(struct source *source, const struct span_count *branches, size_t branch_count,
                                     uint32_t depth_limit);
void tail_calls_destroy(struct tail_calls *self);
SCOPE_DESTROYS(tail_calls)

// Sets `out` to the spots of `calls`, with those of the jumps between them and on to `leaf`.
void tail_calls_complete(struct tail_calls *self, const id_vector *calls, spot leaf, id_vector *out);
