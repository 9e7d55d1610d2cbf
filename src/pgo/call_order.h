// The order in which the pre-inliner takes functions: callers before callees, as far as cycles allow.
#pragma once

#include "pgo/frames.h"

// How often a context was entered from its parent; zero unless both have counts.
uint64_t context_weight(const struct profile_node *context);

// Appends the names in a profile with contexts. Calls that weigh at most `cold` do not count. Within a cycle the
// heaviest calls decide, if it `sorts_cycles`.
void call_order_list(const struct profile *profile, uint64_t cold, bool sorts_cycles, id_vector *out);
