// Runs the parts of one job on several threads.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

// How many threads are worth starting: `wanted`, or for zero a number that suits the processors this process may use.
size_t workers_count(size_t wanted);
// Calls work() on each of the `count` parts, all at once, and returns when all are done.
void workers_run(void *parts, size_t part_size, size_t count, void (*work)(void *part));

// Starts a thread that takes no signals. False if it cannot.
bool workers_start_aside(pthread_t *thread, void *(*run)(void *context), void *context);
