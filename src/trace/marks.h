// What a thread tells and asks the recorder, other than its calls.
#pragma once

#include "trace/readings.h"
#include "trace/threads.h"

enum { NO_TASK = UINT32_MAX };

struct followed {
    struct log_reader log;
    struct tracker tracker;
    struct task task;
    char name[THREAD_NAME_SIZE];
    uint32_t process, task_index;
    struct readings readings;
    uint64_t marked_at;
    uint64_t turn; // the time of a record that waits for the other threads, or zero
    bool has_turn, is_foreign, has_ended;
    bool has_older_calls; // from before attaching, which the tracker does not have yet
};

struct fork_state {
    uint64_t token;
    struct tracker tracker; // with an image of its own
};

// With no clock, each entry takes one unit of time and nothing else takes any.
static inline const struct trace_clock *event_clock(const struct threads *threads)
{
    static const struct trace_clock none;
    return threads->planner->selection.is_untimed ? &none : threads->clock;
}

// The tracker has had the mark's record.
void marks_act(struct threads *threads, struct followed *thread, enum mark mark, struct cursor data);
void marks_rename_thread(struct threads *threads, struct followed *thread, struct cursor name);
// Returns whether the process had an exec in flight.
bool marks_forget_exec(struct threads *threads, int32_t pid);
// Makes the traced ones among these levels of its stack the thread's open calls.
void marks_adopt_stack(struct threads *threads, struct followed *thread, const struct level *levels, size_t count,
                       uint64_t time);
