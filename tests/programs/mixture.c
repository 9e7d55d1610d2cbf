// A long run of what is hard to take up in the middle: values, jumps, recursion, many paths, threads, a fork and an
// exec.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread jmp_buf place;
static __thread unsigned long state = 1;
static long rounds;
static int jumps;

#define DRAW(limit) ((long)((state = state * 6364136223846793005 + 1) >> 33) % (limit))

void leaf(void)
{
}

// In uftrace's file, the last two look like a record.
long numbers(void (*function)(void), long time, long word)
{
    function();
    return time + word;
}

const char *text(const char *some, int number)
{
    return some + number % 4;
}

void right(int levels);

void left(int levels)
{
    if (levels)
        (DRAW(2) ? left : right)(levels - 1);
    else if (jumps && !DRAW(50))
        longjmp(place, 1);
}

void right(int levels)
{
    if (levels)
        (DRAW(2) ? left : right)(levels - 1);
}

void descend(long levels)
{
    if (levels)
        descend(levels - 1);
}

void work(long count)
{
    for (long i = 0; i < count; i++) {
        numbers(leaf, 1L << 45, (long)leaf << 16 | 5 << 3);
        text("a text of some length" + DRAW(16), (int)i);
        if (!jumps || !setjmp(place))
            left((int)DRAW(24));
    }
}

void *in_thread(void *seed)
{
    state = (unsigned long)seed;
    work(rounds / 4);
    return NULL;
}

// ROUNDS DEPTH [wild]
int main(int count, char **arguments)
{
    rounds = atol(arguments[1]);
    jumps = count > 3;
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, in_thread, (void *)(i + 2));
    work(rounds);
    descend(atol(arguments[2]));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (count > 3 && !fork()) {
        work(rounds / 4);
        execl(arguments[0], arguments[0], "2000", "0", NULL);
    }
    wait(NULL);
}
