// The single samples behind a query of samples, for views that need their times or their places.
#pragma once

#include "model/query.h"
#include "model/samples.h"

// `frames` are the `depth` places that the filter shows, innermost first.
typedef void shown_sample_visitor(void *context, const struct sample *sample, const place_id *frames, uint32_t depth);

// Reads the samples again, and visits those of the query's event that it shows.
MUST_CHECK struct error *shown_samples_visit(struct query *query, shown_sample_visitor *visit, void *context);

// The samples as calls on a time axis, in nanoseconds: a frame that a thread's consecutive samples share is one call.
// The batches of different tasks interleave.
MUST_CHECK struct error *shown_samples_as_calls(struct query *query, call_consumer *consume, void *context);
