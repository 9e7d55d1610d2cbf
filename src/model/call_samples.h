// Calls as a sample stream, so that views of samples read traces too.
#pragma once

#include "model/call_tree.h"
#include "model/samples.h"

// Makes `out`, an empty recording, one of samples: a sample for each path of the query, weighing its self time and
// counting its calls. The query must outlive it.
void samples_from_calls(struct query *query, struct recording *out);
