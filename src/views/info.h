// Facts about a recording.
#pragma once

#include "base/output.h"
#include "model/recording.h"

struct info_options {
    bool tasks, symbols, unpatched;
};

void info_print(struct recording *recording, const struct info_options *options, struct output *out);
