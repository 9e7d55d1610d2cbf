// Several recordings of calls as one.
#pragma once

#include "model/recording.h"

typedef VECTOR(struct recording *) recording_vector;

// Takes over the parts, and leaves the vector empty, even on failure. Each task stays a task of its own, with its own
// times; a function that is in several parts becomes one. Ticks stay ticks only if all have the same frequency.
MUST_CHECK struct error *recording_combine(recording_vector *parts, struct recording **out);
