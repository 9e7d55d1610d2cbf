#include "base/workers.h"

#include "base/memory.h"
#include "base/scope.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/sysinfo.h>

struct worker {
    pthread_t thread;
    bool has_thread;
    void (*work)(void *part);
    void *part;
    const cpu_set_t *allowed; // NULL unless it was started on fewer
};

size_t workers_count(size_t wanted)
{
    cpu_set_t allowed;
    if (wanted)
        return wanted;
    return (size_t)(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs());
}

static void *run_worker(void *context)
{
    const struct worker *worker = context;
    if (worker->allowed)
        sched_setaffinity(0, sizeof(*worker->allowed), worker->allowed);
    worker->work(worker->part);
    return NULL;
}

// The kernel often leaves a new thread on its creator's processor for longer than a whole job takes, though another is
// idle. So each begins on one of the others, and is then free to move.
static bool start_elsewhere(struct worker *worker, const cpu_set_t *allowed)
{
    cpu_set_t others = *allowed;
    CPU_CLR(sched_getcpu(), &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (CPU_COUNT(&others) && pthread_attr_setaffinity_np(&attributes, sizeof(others), &others) == 0)
        worker->allowed = allowed;
    bool has_started = pthread_create(&worker->thread, &attributes, run_worker, worker) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

void workers_run(void *parts, size_t part_size, size_t count, void (*work)(void *part))
{
    SCOPED(memory) struct worker *workers = NEW_ARRAY(struct worker, count);
    cpu_set_t allowed = {0};
    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.work = work, .part = (char *)parts + i * part_size};
        workers[i].has_thread = i && start_elsewhere(&workers[i], &allowed);
    }
    for (size_t i = 0; i < count; i++)
        if (workers[i].has_thread)
            pthread_join(workers[i].thread, NULL);
        else
            run_worker(&workers[i]);
}

// ---- The relay ----

// Items are numbered as they are begun. No more than one for each worker is under way.
struct relay {
    char *workers;
    size_t worker_size, count;
    const struct relay_stage *stages;
    size_t stage_count;
    atomic_size_t workers_begun, items_begun;
    atomic_size_t last_item;
    atomic_size_t *turns; // by stage: the item whose turn it is
    atomic_size_t sleepers;
    pthread_mutex_t lock;
    pthread_cond_t *alarms; // by item, modulo the count
};

static bool must_wait(struct relay *relay, size_t stage, size_t item)
{
    return relay->turns[stage] != item && item <= relay->last_item;
}

static void wait_for_turn(struct relay *relay, size_t stage, size_t item)
{
    // Most waits are over sooner than a thread that has gone to sleep could be woken.
    enum { PATIENCE = 1000 };
    for (int i = 0; i < PATIENCE; i++) {
        if (!must_wait(relay, stage, item))
            return;
        sched_yield();
    }
    pthread_mutex_lock(&relay->lock);
    relay->sleepers++;
    while (must_wait(relay, stage, item))
        pthread_cond_wait(&relay->alarms[item % relay->count], &relay->lock);
    relay->sleepers--;
    pthread_mutex_unlock(&relay->lock);
}

static void pass_turn(struct relay *relay, size_t stage, size_t item)
{
    relay->turns[stage] = item + 1;
    if (!relay->sleepers)
        return;
    pthread_mutex_lock(&relay->lock);
    pthread_cond_broadcast(&relay->alarms[(item + 1) % relay->count]);
    pthread_mutex_unlock(&relay->lock);
}

static void end_with(struct relay *relay, size_t item)
{
    pthread_mutex_lock(&relay->lock);
    relay->last_item = MIN(relay->last_item, item);
    for (size_t i = 0; i < relay->count; i++)
        pthread_cond_broadcast(&relay->alarms[i]);
    pthread_mutex_unlock(&relay->lock);
}

// Whether there may be more items.
static bool carry(struct relay *relay, void *worker, size_t item)
{
    for (size_t i = 0; i < relay->stage_count; i++) {
        const struct relay_stage *stage = &relay->stages[i];
        if (stage->is_in_turn)
            wait_for_turn(relay, i, item);
        if (item > relay->last_item)
            return false;
        if (!stage->run(worker)) {
            end_with(relay, item);
            return false;
        }
        if (stage->is_in_turn)
            pass_turn(relay, i, item);
    }
    return true;
}

static void carry_items(void *context)
{
    struct relay *relay = context;
    void *worker = relay->workers + relay->workers_begun++ * relay->worker_size;
    while (carry(relay, worker, relay->items_begun++))
        continue;
}

void workers_relay(void *workers, size_t worker_size, size_t count, const struct relay_stage *stages,
                   size_t stage_count)
{
    SCOPED(memory) atomic_size_t *turns = NEW_ARRAY(atomic_size_t, stage_count);
    SCOPED(memory) pthread_cond_t *alarms = NEW_ARRAY(pthread_cond_t, count);
    for (size_t i = 0; i < count; i++)
        alarms[i] = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    struct relay relay = {workers,         worker_size,           count,          stages,
                          stage_count,     .last_item = SIZE_MAX, .turns = turns, .lock = PTHREAD_MUTEX_INITIALIZER,
                          .alarms = alarms};
    workers_run(&relay, 0, count, carry_items);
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
