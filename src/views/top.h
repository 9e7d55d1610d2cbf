// The table of `top`.
#pragma once

#include "model/activity.h"

enum top_key { TOP_BY_SELF, TOP_BY_TOTAL, TOP_BY_COUNT };

struct top_layout {
    enum top_key key;
    size_t row_limit;
    bool is_sampled;
    bool shows_earlier; // in place of the recent figures
    uint64_t span;      // that the figures are of; one thread's time in it is 100%
};

// Appends whole lines.
void top_table(const struct activity *activity, const struct top_layout *layout, byte_vector *out);
