// Looks on this machine for the files of a recording. Only dso.c needs this.
#pragma once

#include "symbols/dso.h"

// NULL if there is none. A file that is not the recorded one is never taken, and gets a remark.
struct binary *dso_search(struct dsos *dsos, const struct dso *dso);
// The caller frees these. They are empty if nothing is found.
char *dso_search_kernel_text(struct dsos *dsos);
char *dso_search_jit_text(const struct dsos *dsos, const struct dso *dso);
