// The symbols that a recording holds, in simpleperf's features, so that it needs no binary to be read.
#pragma once

#include "formats/perf/file.h"
#include "symbols/dso.h"

// Names may stay in the file, which must outlive `dsos`.
MUST_CHECK struct error *stored_symbols_read(const struct perf_file *file, struct dsos *dsos);
// Appends an entry of FEATURE_SYMBOLS. The file's code starts at `address`, which lies at `offset` in it.
void stored_symbols_write(const struct dso *dso, uint64_t address, uint64_t offset, const struct symbol_table *table,
                          byte_vector *out);
