// One pass over the records of a perf.data file: unpacked, joined and in order of time.
#pragma once

#include "formats/perf/file.h"

// The records come in batches, each of which is one worker's. The steps get that worker's part.
struct perf_visitor {
    void *parts;
    size_t part_size, count;
    // May be NULL. It runs beside anything else, and may read the file's events.
    void (*prepare)(void *part, const struct perf_record *records, size_t count);
    // Runs for one batch at a time, in order. It stops at a record whose fields do not fit, and tells how far it came.
    size_t (*apply)(void *part, const struct perf_record *records, size_t count);
    // Runs after it, and its error comes first: `apply` may stop for a cause that this names.
    struct error *(*check)(void *part);
};

// How many workers the file has work for. See workers_count() for `jobs`.
size_t perf_file_workers(const struct perf_file *file, size_t jobs);
MUST_CHECK struct error *perf_file_read(struct perf_file *file, const struct perf_visitor *visitor);
