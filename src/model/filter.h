// The one filter, for a task's stream: the recorder and every analysis run this.
#pragma once

#include "model/prune.h"
#include "model/window.h"

struct filter {
    bool prunes, weighs;
    struct prune prune;
    struct window window;
    uint64_t weight; // so far
    struct call_buffer weighed;
    size_t switch_depth; // within a context switch that is hidden
    struct call_buffer unswitched;
};

// `schedule` is NULL unless schedule_is_needed(). With `weighs`, the times that come out are sums of the --weight
// arguments, and calls that weigh nothing are dropped.
void filter_init(struct filter *filter, struct rules *rules, const struct schedule *schedule, bool weighs);
void filter_fini(struct filter *filter);
// The result is valid until the next call, and no longer than `batch`.
struct call_batch filter_batch(struct filter *filter, struct call_batch batch);
