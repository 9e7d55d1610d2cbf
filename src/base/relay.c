#include "base/relay.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/workers.h"

#include <sched.h>
#include <stdatomic.h>

// Counts the pieces that have passed a step.
struct turns {
    atomic_size_t done;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

struct relay {
    const struct relay_steps *steps;
    atomic_size_t next_piece;
    struct turns taken, delivered;
    atomic_bool has_ended, is_dropping;
};

struct runner {
    struct relay *relay;
    void *part;
};

static void await_turn(struct turns *turns, size_t piece)
{
    // Waking a thread takes a good part of what a piece takes, so a short wait is spent awake.
    enum { TRIES = 1000 };
    for (int i = 0; i < TRIES; i++) {
        if (turns->done == piece)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&turns->lock);
    while (turns->done != piece)
        pthread_cond_wait(&turns->changed, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
}

static void end_turn(struct turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->done++;
    pthread_mutex_unlock(&turns->lock);
    pthread_cond_broadcast(&turns->changed);
}

// False if there was no piece left.
static bool run_piece(struct relay *relay, void *part)
{
    size_t piece = relay->next_piece++;
    await_turn(&relay->taken, piece);
    bool has_piece = !relay->has_ended;
    if (has_piece && !relay->steps->take(part, relay))
        relay->has_ended = true;
    end_turn(&relay->taken);
    if (!has_piece)
        return false;
    relay->steps->work(part);
    await_turn(&relay->delivered, piece);
    if (!relay->is_dropping && !relay->steps->deliver(part))
        relay->has_ended = relay->is_dropping = true;
    end_turn(&relay->delivered);
    return true;
}

static void run_pieces(void *context)
{
    const struct runner *runner = context;
    while (run_piece(runner->relay, runner->part))
        continue;
}

void relay_run(const struct relay_steps *steps, void *parts, size_t part_size, size_t count)
{
    struct relay relay = {.steps = steps,
                          .taken = {0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER},
                          .delivered = {0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}};
    SCOPED(memory) struct runner *runners = NEW_ARRAY(struct runner, count);
    for (size_t i = 0; i < count; i++)
        runners[i] = (struct runner){&relay, (char *)parts + i * part_size};
    workers_run(runners, sizeof(*runners), count, run_pieces);
}

void relay_drain(struct relay *relay)
{
    await_turn(&relay->delivered, relay->taken.done);
}
