// What /proc tells of running processes.
#pragma once

#include "base/vector.h"

#include <stdbool.h>

typedef VECTOR(int32_t) pid_vector;

// These append what there is; nothing for a process that has gone.
void running_processes(pid_vector *out);
void running_threads(int32_t pid, pid_vector *out);
// A field of /proc/TID/status; empty if the thread has gone. The caller frees it.
char *running_status(int32_t tid, const char *field);
// The process that a thread is of; zero if it has gone.
int32_t running_process_of(int32_t tid);
// The caller frees it.
char *running_thread_name(int32_t pid, int32_t tid);

struct running_mapping {
    uint64_t start, size, offset;
    uint64_t device, inode; // zero if it is of no file
    uint32_t protection;
    bool is_shared;
    const char *path; // `//anon` if it has none, as in the kernel's perf records
};

struct running_maps {
    char *text, *rest;
};

// Empty if we may not see them.
struct running_maps running_maps_of(int32_t pid);
// False at the end. The path lives as long as `maps`.
bool running_maps_next(struct running_maps *maps, struct running_mapping *out);
void running_maps_fini(struct running_maps *maps);
SCOPE_FINISHES(running_maps)
