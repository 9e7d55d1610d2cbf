// Takes each task's calls through the filter and into the file.
#pragma once

#include "model/filter.h"
#include "trace/store.h"
#include "trace/watcher.h"

struct sink {
    struct recording *recording;
    struct rules *rules;
    struct store *store;
    struct schedule schedule;      // has no rules unless it is needed
    VECTOR(struct track *) tracks; // by task; NULL once it is done
    VECTOR(uint32_t) waiting;      // the tasks that have events for the schedule
    bool has_calls, wants_snapshot;
    struct watcher *watcher; // may be NULL
};

void sink_init(struct sink *sink, struct recording *recording, struct rules *rules, const struct store_options *options,
               int descriptor);
void sink_fini(struct sink *sink);

// `task.start` is the time of its first event.
uint32_t sink_add_task(struct sink *sink, struct task task);
void sink_rename_task(struct sink *sink, uint32_t task, const char *name);
void sink_add_calls(struct sink *sink, struct call_batch batch);
void sink_end_task(struct sink *sink, uint32_t task, uint64_t time);
// As a trigger with these actions would.
void sink_switch(struct sink *sink, uint64_t time, uint32_t actions);
// Says that all tasks have been added up to this time.
void sink_settle(struct sink *sink, uint64_t time);
// Whether nothing that comes later can get into the file.
bool sink_is_closed(const struct sink *sink);
