// Folds each run of identical calls into its first. Calls are identical if they have the same function and notes, such
// as arguments, and make identical calls. A run's entry gets a NOTE_REPEATS, and each exit within it a NOTE_RUN_TIME.
#pragma once

#include "model/calls.h"

// A call that has no more events than this, once folded, is always compared. A longer one may go by as it is.
enum { REPEATS_REACH = 1 << 14 };

// Takes over `inner`, which gives all of one task before the next.
struct call_source *repeats_create(struct call_source *inner);
