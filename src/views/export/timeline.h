// What the writers of timelines share: the walk over the calls, and the warning that a viewer will not cope.
#pragma once

#include "views/export/export.h"

struct timeline_format {
    const char *viewer;
    uint64_t call_limit;
    const char *alternative; // to end the warning with
    bool lays_out_weights;   // samples go by their weight, a task at a time, and not by their times
    // `functions` has each event's, also for an exit. Times count from timeline_origin().
    void (*write)(void *context, struct call_batch batch, const function_id *functions);
};

uint64_t timeline_origin(const struct query *query, const struct timeline_format *format);
// An error if the recording has no times.
MUST_CHECK struct error *timeline_check(const struct query *query);
MUST_CHECK struct error *timeline_write(const struct export_job *job, const struct timeline_format *format,
                                        void *context);

// The arguments of an entry or the return value of an exit, as printable text in `room`. NULL if it has none.
const char *timeline_values(struct query *query, const struct call_event *event, const uint8_t *notes,
                            function_id function, byte_vector *room);
// The main thread of the task's process, or else the task itself.
const struct task *timeline_leader(const struct recording *recording, struct map *known, const struct task *task);
// An XRay log may have no process ids, and viewers keep zero for the kernel.
static inline uint32_t timeline_pid(const struct task *task)
{
    return task->pid > 0 ? (uint32_t)task->pid : 1;
}
