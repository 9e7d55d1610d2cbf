// Looks on this machine for the files of a recording. See dso.h for the way in.
#pragma once

#include "symbols/dso.h"

// NULL if there is none. A file that is not the recorded one is never taken, and gets a remark.
struct binary *dso_search(struct dsos *dsos, const struct dso *dso);
bool dso_search_is_running_kernel(const struct dsos *dsos);
// Where perf would keep the kernel's list. The caller frees it.
char *dso_search_cached_kernel_path(const struct dsos *dsos);
// Empty if nothing is found. The caller frees it.
char *dso_search_jit_text(const struct dsos *dsos, const struct dso *dso);
