// The report as one HTML file that needs nothing else. What would take it past 10 MB is merged away, and it says so.
#pragma once

#include "base/output.h"
#include "model/comparison.h"

MUST_CHECK struct error *page_print(struct query *query, struct output *out);
void page_print_comparison(const struct comparison *comparison, struct output *out);
