// shapes SHAPE COUNT: programs whose traces are extreme in one way.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT static __attribute__((noipa))

static volatile long total;
static pthread_barrier_t barrier;

KEPT void descend(long left)
{
    if (left)
        descend(left - 1);
    total++;
}

KEPT void right(long left);

// Each call has a path of its own.
KEPT void branch(long left)
{
    if (left > 1) {
        branch(left / 2);
        right((left - 1) / 2);
    }
    total++;
}

KEPT void right(long left)
{
    if (left > 1) {
        branch(left / 2);
        right((left - 1) / 2);
    }
    total++;
}

KEPT void *meet(void *unused)
{
    descend(100);
    pthread_barrier_wait(&barrier);
    descend(100);
    return unused;
}

KEPT void threads(long count)
{
    pthread_t *all = calloc(count, sizeof(*all));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        if (pthread_create(&all[i], &small, meet, NULL))
            exit(1);
    for (long i = 0; i < count; i++)
        pthread_join(all[i], NULL);
}

KEPT void processes(long count, char *self)
{
    for (; count; count--) {
        if (!fork())
            _exit(execl(self, self, "deep", "100", NULL));
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (argc > 2 && strcmp(argv[1], "threads") == 0)
        threads(count);
    else if (argc > 2 && strcmp(argv[1], "processes") == 0)
        processes(count, argv[0]);
    else if (argc > 2 && strcmp(argv[1], "paths") == 0)
        branch(count);
    else
        descend(count);
    return 0;
}
