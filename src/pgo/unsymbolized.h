// Counters as text: llvm-profgen's "unsymbolized profile".
#pragma once

#include "base/output.h"
#include "pgo/counters.h"
#include "pgo/subject.h"

// The file's addresses are relative to `base`. Reading adds to the counters; writing uses them up.
MUST_CHECK struct error *unsymbolized_read(const char *path, struct pgo_subject *subject, uint64_t base,
                                           struct counters *counters);
void unsymbolized_write(const struct pgo_subject *subject, uint64_t base, struct counters *counters,
                        struct output *out);
