// What `info` says of the machine and of the run.
#pragma once

#include "base/process.h"
#include "model/recording.h"

void facts_add_start(struct recording *recording, const char *program, const char *pattern_syntax);
// `child` is NULL for a process that was attached to.
void facts_add_end(struct recording *recording, const struct child *child, uint64_t elapsed);
