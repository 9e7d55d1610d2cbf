// loops THREADS CALLS: each thread calls a small function of its own, or with no threads the program calls one of
// libc's.
#include <pthread.h>
#include <stdlib.h>

static __attribute__((noipa)) long step(long value)
{
    return value * 31 + 7;
}

static void *run(void *count)
{
    long value = 0;
    for (long i = 0; i < (long)count; i++)
        value = step(value);
    return (void *)value;
}

int main(int argc, char **argv)
{
    static pthread_t threads[1024];
    int count = argc > 2 ? atoi(argv[1]) : 0;
    long calls = argc > 2 ? atol(argv[2]) : 0;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, (void *)(calls / count));
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (unsigned seed = 1; !count && calls--;)
        rand_r(&seed);
    return 0;
}
