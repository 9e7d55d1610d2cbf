// handoff TURNS: two threads on one processor wake each other, so that the program does little but switch.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

static sem_t turns[2];
static long count;

static void *play(void *side)
{
    for (long i = 0; i < count; i++) {
        sem_wait(&turns[side != NULL]);
        sem_post(&turns[side == NULL]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 0;
    count = atol(argv[1]);
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t other;
    pthread_create(&other, NULL, play, turns);
    play(NULL);
    return pthread_join(other, NULL);
}
