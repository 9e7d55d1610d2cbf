// Reads branch samples from a perf.data file.
#pragma once

#include "formats/perf/file.h"
#include "pgo/script.h"

MUST_CHECK struct error *perf_data_read(struct perf_file *file, const struct sample_selection *selection,
                                        const struct image *image, struct virtual_unwinder *unwinder,
                                        const struct notices *notices);
