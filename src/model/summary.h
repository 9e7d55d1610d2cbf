// Folds calls into a trie as they come, and gives it back as a stream of summed calls (see summed.h). Its memory
// follows the number of distinct paths, up to a limit.
#pragma once

#include "model/query.h"

// Later tasks share the last tree. Calls on further paths are only counted, under FURTHER_PATHS.
enum { SUMMARY_TREE_LIMIT = 256, SUMMARY_PATH_LIMIT = 1 << 20 };

#define FURTHER_PATHS "(further paths)"

struct summary;

// It may add a function to the catalog, which must outlive it.
struct summary *summary_create(struct catalog *catalog);
void summary_destroy(struct summary *summary);
SCOPE_DESTROYS(summary)

void summary_add(struct summary *summary, struct call_batch batch);
bool summary_has_overflowed(const struct summary *summary);
// The batches' tasks are trees, whose times begin at the `start` of `tasks`. Calls that are open count as unfinished
// at `now`, and stay open.
void summary_give(struct summary *summary, const struct task *tasks, uint64_t now, call_consumer *consume,
                  void *context);
