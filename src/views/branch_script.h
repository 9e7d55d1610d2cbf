// Branch samples as the text that llvm-profgen reads: that of `perf script --show-mmap-events -F ip,brstack`.
#pragma once

#include "base/output.h"
#include "formats/perf/file.h"

MUST_CHECK struct error *branch_script_print(struct perf_file *file, struct output *out);
