// A browser for the terminal.
#pragma once

#include "model/query.h"

// Runs until the user leaves it. Standard output must be a terminal. `is_whole` tells whether all was read by then.
MUST_CHECK struct error *tui_run(struct query *query, bool *is_whole);
