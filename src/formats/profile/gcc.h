// The AutoFDO file that gcc's -fauto-profile reads, in version 2.
#pragma once

#include "base/output.h"
#include "model/profile.h"

// The profile must be by lines, and have no contexts.
void profile_write_gcc(const struct profile *profile, struct output *out);
