// Says why a filter found nothing.
#pragma once

#include "model/rules.h"

// Call it after the rules have seen all the calls. It speaks of each pattern that no call matched, and if nothing at
// all came through the filter, of the reason.
void explain_rules(struct rules *rules, bool is_empty, const struct notices *notices);
// The end of a message about a name that no function has: some that are like it, or nothing. The caller frees it.
char *explain_near_names(struct catalog *catalog, const char *wanted);
