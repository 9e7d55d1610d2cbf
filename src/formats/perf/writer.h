// Writes a perf.data file that perf reads. Until it is finished, it is what a killed recorder leaves, which calltrie
// reads too.
#pragma once

#include "formats/perf/file.h"

struct perf_writer;

// The descriptor is an empty file's. It stays the caller's, and like `path` and `events` must outlive the writer.
MUST_CHECK struct error *perf_writer_create(const char *path, int descriptor, const struct perf_events *events,
                                            bool compresses, struct perf_writer **out);
void perf_writer_destroy(struct perf_writer *writer);
SCOPE_DESTROYS(perf_writer)

// Append whole records to this, as the _encode() functions of records.h do.
byte_vector *perf_writer_records(struct perf_writer *writer);
// Writes out the records so far, and ends a round: no later record may be older than those of the round before this.
MUST_CHECK struct error *perf_writer_flush(struct perf_writer *writer);

// Append the feature's body to this.
byte_vector *perf_writer_feature(struct perf_writer *writer, enum perf_feature feature);
// Adds the features that describe this command, this machine and the events. `size` is the file's, and may be NULL.
MUST_CHECK struct error *perf_writer_finish(struct perf_writer *writer, uint64_t *size);
