// A program that takes its time. It does what each line of its input says, and answers each with a line.
#include "scenario.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long work_done;

LEAF(leaf)

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

KEPT void nap(long milliseconds)
{
    usleep(milliseconds * 1000);
    STAY();
}

KEPT void spin(long milliseconds)
{
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 100000; i++)
            work_done++;
}

KEPT void recurse(long depth)
{
    if (depth)
        recurse(depth - 1);
    for (long i = 0; i < depth * depth; i++)
        work_done++;
    leaf();
    STAY();
}

KEPT void request(long count)
{
    for (long i = 0; i < count; i++)
        recurse(i % 7);
    STAY();
}

KEPT void right(long depth);

// Each call has a path of its own.
KEPT void left(long depth)
{
    if (depth) {
        left(depth - 1);
        right(depth - 1);
    }
    STAY();
}

KEPT void right(long depth)
{
    if (depth) {
        left(depth - 1);
        right(depth - 1);
    }
    STAY();
}

KEPT void *client(void *milliseconds)
{
    request(3);
    if (milliseconds)
        nap((long)milliseconds);
    return NULL;
}

KEPT void clients(long count, long milliseconds)
{
    for (long done = 0; done < count; done += 2) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, client, (void *)milliseconds);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    }
}

int main(void)
{
    char order[16];
    for (long number; scanf("%15s %ld", order, &number) == 2;) {
        if (strcmp(order, "nap") == 0)
            nap(number);
        else if (strcmp(order, "spin") == 0)
            spin(number);
        else if (strcmp(order, "request") == 0)
            request(number);
        else if (strcmp(order, "descend") == 0)
            recurse(number);
        else if (strcmp(order, "branch") == 0)
            right(number);
        else if (strcmp(order, "clients") == 0)
            clients(number, 0);
        else if (strcmp(order, "sleepers") == 0)
            clients(2, number);
        else
            exit((int)number);
        fprintf(stderr, "done %s\n", order);
    }
}
