// The one filter, applied to samples: each is passed through it as a nest of calls.
#pragma once

#include "model/prune.h"
#include "model/samples.h"

struct sample_filter {
    struct samples *samples;
    struct rules *rules;
    bool prunes;
    bool has_origin;
    uint64_t origin; // the time of the first sample
    struct prune prune;
    VECTOR(struct call_event) calls;
    VECTOR(place_id) shown;
};

// Refuses the rules that have no meaning for samples. Release the filter even on failure.
MUST_CHECK struct error *sample_filter_init(struct sample_filter *filter, struct samples *samples, struct rules *rules);
void sample_filter_fini(struct sample_filter *filter);
SCOPE_FINISHES(sample_filter)

// Whether the rules can drop or change any sample.
bool sample_filter_is_needed(const struct sample_filter *filter);
// How many of the sample's places are shown; zero drops it. `frames` is changed to point to them, until the next call.
// -t is not applied, since a path's time is known only in the end.
uint32_t sample_filter_apply(struct sample_filter *filter, const struct sample *sample, const place_id **frames);
