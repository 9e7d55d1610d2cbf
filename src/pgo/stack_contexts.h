// Turns the unwinder's stacks into calling contexts, once for each stack.
#pragma once

#include "pgo/counters.h"
#include "pgo/subject.h"

// `ranges` and `branches` are counts by a node of `stacks`, which holds the callers, and a span of `out`. Empties them.
void stack_contexts_count(struct pgo_subject *subject, const struct trie *stacks, struct context_limits limits,
                          struct map *ranges, struct map *branches, struct counters *out);
