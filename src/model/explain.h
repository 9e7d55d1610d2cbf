// Says why a filter found nothing.
#pragma once

#include "model/rules.h"

// Call it after the rules have seen all the calls. It speaks of each pattern that no call matched, and if nothing at
// all came through the filter, of the reason.
void explain_rules(struct rules *rules, bool is_empty, const struct notices *notices);
