// A recording of any format, open to read.
#pragma once

#include "model/catalog.h"

// A thread. It stays the same task across exec.
struct task {
    int32_t pid, tid, parent_pid;
    const char *name;    // not yet safe to print
    uint64_t start, end; // no event lies outside
    uint64_t data_size;  // of its part of the file
    uint64_t idle;       // how long it was off the processor between start and end; zero if unknown
};

enum fact_group { FACT_SYSTEM, FACT_PROCESS, FACT_GROUP_COUNT };

// A line of `info`. Not yet safe to print.
struct fact {
    enum fact_group group;
    const char *key, *value;
};

// What the `time` of an event counts.
enum unit { UNIT_NANOSECONDS, UNIT_PLAIN };

struct recording;
struct samples;

// What a format adds to a recording. It stands first in the format's own state.
struct reader {
    // Any number of sources may be open at once. None outlives the recording. A source may be read on any
    // thread, so reading must not add to the catalog. Either all of a recording's sources have a slicing, or none.
    struct error *(*open_calls)(struct recording *recording, uint32_t task, struct call_source **out);
    void (*destroy)(struct reader *reader);
};

struct recording {
    const char *path;
    struct catalog catalog;
    VECTOR(struct task) tasks;
    VECTOR(struct fact) facts;
    string_vector warnings; // what the user must hear with any result, such as that the file was cut off
    enum unit unit;
    uint64_t frequency; // if not zero, it was timed in so many ticks a second; UNIT_PLAIN then means those ticks
    bool has_cpus;      // its events have a NOTE_CPU, if that was asked for
    bool is_summary;    // its calls are summed: see summed.h
    bool lacks_names;   // its functions go by numbers, for want of a map
    bool is_unread;     // its records were not wanted, so it has no functions, and if of samples no tasks
    size_t jobs;        // how many threads may read it, as for workers_count()
    struct reader *reader;
    struct samples *samples; // NULL for a trace; else its tasks and calls are there once it has a query
    struct string_pool pool; // for all the strings above
    // For what a view makes of them. It is apart, since a reader may warn on one thread while a view runs on another.
    struct string_pool labels;
};

struct recording *recording_create(const char *path);
void recording_destroy(struct recording *recording);
SCOPE_DESTROYS(recording)

void recording_add_fact(struct recording *recording, enum fact_group group, const char *key, const char *value);
// The first that has the key; NULL if none does.
const char *recording_fact(const struct recording *recording, const char *key);
#define recording_warn(recording, ...) \
    vector_push(&(recording)->warnings, string_pool_take(&(recording)->pool, memory_format(__VA_ARGS__)))

// Refuses a summary. `what` needs each call.
MUST_CHECK struct error *recording_need_calls(const struct recording *recording, const char *what);

// The time that elapsed times count from.
uint64_t recording_origin(const struct recording *recording);

// Makes a recording that counts ticks count nanoseconds, if it can. No source may be open.
void recording_count_nanoseconds(struct recording *recording);
// For a reader of ticks: brings the times of its events, from the one at `first` on, to the recording's unit.
void recording_scale_times(const struct recording *recording, struct call_buffer *buffer, size_t first);
