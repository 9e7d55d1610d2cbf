// Prints how many nanoseconds two reads of the time-stamp counter take: the floor of a timed call.
#include <stdio.h>
#include <time.h>

int main(void)
{
    enum { PAIRS = 20000000 };
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 2 * PAIRS; i++)
        __builtin_ia32_rdtsc();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / PAIRS);
    return 0;
}
