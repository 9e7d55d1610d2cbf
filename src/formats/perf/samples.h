// perf.data as a recording of samples: what samples.c, which opens it, shares with pass.c, which reads it.
#pragma once

#include "formats/perf/chains.h"

struct perf_samples {
    struct sample_reader reader;
    struct samples *samples;
    struct perf_file *file;
    struct dsos *dsos;
    struct places *places;
    size_t jobs;
    VECTOR(uint32_t) events; // the recording's, by the file's
    bool is_simpleperf, is_off_cpu, has_been_read;
    bool can_unwind;
    enum unwind_machine machine;
};

// Makes `events` follow the file's, which may have grown.
void perf_samples_update_events(struct perf_samples *self);
MUST_CHECK struct error *perf_samples_read(struct sample_reader *reader, struct sample_stream *stream);
void perf_samples_warn_of_cut(const struct perf_samples *self);
