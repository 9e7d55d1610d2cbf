#include "base/workers.h"

#include "base/memory.h"
#include "base/scope.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

// Reading a file gains nothing from more.
enum { USUAL_LIMIT = 8 };

struct worker {
    pthread_t thread;
    bool has_thread;
    void (*work)(void *part);
    void *part;
};

size_t workers_count(size_t wanted)
{
    cpu_set_t allowed;
    if (wanted)
        return wanted;
    return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (size_t)MIN(CPU_COUNT(&allowed), USUAL_LIMIT)
                                                                : USUAL_LIMIT;
}

static void *run_worker(void *context)
{
    const struct worker *worker = context;
    worker->work(worker->part);
    return NULL;
}

void workers_run(void *parts, size_t part_size, size_t count, void (*work)(void *part))
{
    SCOPED(memory) struct worker *workers = NEW_ARRAY(struct worker, count);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.work = work, .part = (char *)parts + i * part_size};
        workers[i].has_thread = i && pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0;
    }
    for (size_t i = 0; i < count; i++)
        if (workers[i].has_thread)
            pthread_join(workers[i].thread, NULL);
        else
            run_worker(&workers[i]);
}

bool workers_start_aside(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    bool has_started = pthread_create(thread, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return has_started;
}
