// Follows the threads of a recording and what they have mapped. Give it the records in order of time.
#pragma once

#include "formats/perf/file.h"
#include "symbols/address_space.h"

struct perf_process {
    int32_t pid;
    struct address_space space; // `version` is new after each change, and no other space has had it
    const char *name;
    size_t live_count, ended_at; // of its threads; in the count of ended processes
};

struct perf_thread {
    int32_t tid;
    struct perf_process *process;
    const char *name, *process_name;
    bool has_ended;
    uint32_t tag; // the caller's; it becomes zero when the thread or its process gets another name
};

enum { ENDED_PROCESS_LIMIT = 1024 };

struct perf_processes {
    struct dsos *dsos;
    bool is_simpleperf;          // its JIT symbols are announced by no map, and its anonymous maps have none
    struct address_space kernel; // shared by all
    uint32_t version;            // the last that was given out
    // The rest is private.
    struct map processes, threads;
    struct interner names;
    size_t mapping_count; // that all processes have room for
    // A process is still sampled while the kernel ends it, so the last to end keep their maps.
    struct perf_process *ended[ENDED_PROCESS_LIMIT];
    size_t ended_count;
};

// `dsos` must outlive it.
void perf_processes_init(struct perf_processes *processes, struct dsos *dsos);
void perf_processes_fini(struct perf_processes *processes);
SCOPE_FINISHES(perf_processes)

// Takes a record of any type but a sample, and ignores most. False if its fields do not fit it.
bool perf_processes_apply(struct perf_processes *processes, const struct perf_record *record);
// Finds or adds the thread. It lives as long as `processes`, and is still known after its end.
struct perf_thread *perf_processes_thread(struct perf_processes *processes, int32_t pid, int32_t tid);
// About how many bytes it takes, with its dsos.
size_t perf_processes_size(const struct perf_processes *processes);

// Tells `dsos` what the file's features say: the machine, build ids and stored symbols.
MUST_CHECK struct error *perf_file_describe_dsos(const struct perf_file *file, struct dsos *dsos);
