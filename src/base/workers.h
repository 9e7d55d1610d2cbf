// Runs the parts of one job on several threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// The size of a share of the work. The fuzzer's inputs are tiny, and must be split too.
#ifdef CALLTRIE_FUZZ
#define WORK_SIZE(size) ((size) >> 10)
#else
#define WORK_SIZE(size) (size)
#endif

// How many threads to use: `wanted`, or for zero one for each processor that this process may use.
size_t workers_count(size_t wanted);
// Calls work() on each of the `count` parts, all at once, and returns when all are done.
void workers_run(void *parts, size_t part_size, size_t count, void (*work)(void *part));

// One step in the work on an item. False makes it the last item, and drops the stages that it has left.
struct relay_stage {
    bool (*run)(void *worker);
    bool is_in_turn; // it runs for one item at a time, in their order
};

// Each of the `count` workers takes an item through all the stages and then begins another, so its data stay in one
// processor's cache. What the stages that run in turn make of the items is the same for any number of workers.
void workers_relay(void *workers, size_t worker_size, size_t count, const struct relay_stage *stages,
                   size_t stage_count);

// Starts a thread that takes no signals. False if it cannot.
bool workers_start_aside(pthread_t *thread, void *(*run)(void *context), void *context);
