// Samples as a call stream, so that views of calls read them too.
#pragma once

#include "model/call_tree.h"
#include "model/samples.h"

// Reads the samples and gives the recording its tasks and calls: one for each distinct path, whose time is the path's
// weight and whose exit is a CALL_SAMPLED. Samples of which the rules show nothing are left out, so that with -C a
// caller weighs only what leads to the function. The event is that of --event, else the first that has samples.
MUST_CHECK struct error *samples_fold(struct samples *samples, struct rules *rules);
// After that: the event that was chosen, or UINT32_MAX if none has samples; and the task that a sample went to.
uint32_t samples_folded_event(const struct samples *samples);
uint32_t samples_folded_task(const struct samples *samples, const struct sample *sample);
// Gives the recording its tasks alone, which is quicker.
MUST_CHECK struct error *samples_list_tasks(struct samples *samples);
void sample_paths_destroy(struct sample_paths *paths);
