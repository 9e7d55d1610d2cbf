// Writes samples as a gzipped pprof profile. Equal stacks of a thread become one sample.
#pragma once

#include "base/output.h"
#include "model/samples.h"

struct pprof_writer;

struct pprof_writer *pprof_writer_create(struct samples *samples);
void pprof_writer_destroy(struct pprof_writer *writer);
SCOPE_DESTROYS(pprof_writer)

// `frames` are innermost first.
void pprof_writer_add(struct pprof_writer *writer, const struct sample *sample, const place_id *frames, uint32_t depth);
// `event` is that of the samples, if there are any. The tasks of `timed` give the profile its duration.
void pprof_writer_finish(struct pprof_writer *writer, uint32_t event, const struct recording *timed,
                         struct output *out);
