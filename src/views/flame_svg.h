// Flame graphs as SVG, with a script that zooms and searches.
#pragma once

#include "base/output.h"
#include "model/comparison.h"

// Two graphs, B's and A's, so that new and vanished paths both show. The colours give the change.
void flame_svg_print_comparison(const struct comparison *comparison, struct output *out);
