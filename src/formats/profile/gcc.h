// The AutoFDO file that gcc's -fauto-profile reads.
#pragma once

#include "base/output.h"
#include "model/profile.h"

// The profile must be by lines, and have no contexts. Each gcc reads just one version of the file: this writes that of
// `compiler`, a DWARF producer. It is 3 from gcc 16 on, and otherwise 2.
void profile_write_gcc(const struct profile *profile, const char *compiler, struct output *out);
