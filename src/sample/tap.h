// Takes a sampler's samples in place of its file, and names their places at once.
#pragma once

#include "formats/perf/chains.h"

// Set the first two and the stream's consumer, and leave the rest zero. The sampler calls them on its own thread.
struct sample_tap {
    void (*catch_up)(void *context); // about 20 times a second, with the stream's context
    enum demangling demangling;
    struct sample_stream stream;
    struct recording *recording; // whose `samples` have the places; NULL before the first sample
    struct sample_reader no_reader;
    struct chain_reader chains;
};

// The sample has a call chain, or no stack at all.
void sample_tap_add(struct sample_tap *tap, struct perf_processes *processes, struct dsos *dsos,
                    const struct perf_event_attr *attr, const struct perf_sample *sample);
void sample_tap_end_round(struct sample_tap *tap);
void sample_tap_fini(struct sample_tap *tap);
