// Cuts streams down to the times that are looked at: -r, and the trace_on, trace_off and finish triggers, which act
// on all tasks at once.
#pragma once

#include "model/rules.h"

enum change_kind { CHANGE_ON, CHANGE_OFF, CHANGE_FINISH, CHANGE_RANGE_START, CHANGE_RANGE_END };

struct change {
    uint64_t time;
    enum change_kind kind;
};

// When tracing is on. Show it every task's events up to some time and settle it, before any window sees them.
struct schedule {
    struct rules *rules;
    VECTOR(struct change) changes; // on, off or finish, each different from the last
    VECTOR(struct change) unsettled;
    bool is_switched_on, is_in_range;
};

bool schedule_is_needed(const struct rules *rules);
// `origin` is what elapsed times count from.
void schedule_init(struct schedule *schedule, struct rules *rules, uint64_t origin);
void schedule_fini(struct schedule *schedule);
void schedule_switch(struct schedule *schedule, uint64_t time, uint32_t actions);
void schedule_observe(struct schedule *schedule, struct call_batch batch);
void schedule_settle(struct schedule *schedule, uint64_t until);
bool schedule_has_finished(const struct schedule *schedule);

// One task's way through a schedule. All zeroes but `schedule` to start with. It leaves alone the calls that
// began before it did.
struct window {
    const struct schedule *schedule;
    size_t next; // of the schedule's changes
    bool is_open;
    struct call_buffer stack, out;
};

void window_fini(struct window *window);
// The result is valid until the next call.
struct call_batch window_batch(struct window *window, struct call_batch batch);
