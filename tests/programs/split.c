// Spends known shares of its time below each function. The argument is its milliseconds of processor time.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static double tenth;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void spin(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

KEPT void burn(double milliseconds)
{
    for (double end = now() + milliseconds; now() < end;)
        spin();
}

KEPT void light(void)
{
    burn(tenth);
    NO_TAIL_CALL();
}

KEPT void heavy(void)
{
    burn(6 * tenth);
    NO_TAIL_CALL();
}

KEPT void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        burn(3 * tenth);
    NO_TAIL_CALL();
}

KEPT void *in_thread(void *unused)
{
    burn(5 * tenth);
    NO_TAIL_CALL();
    return unused;
}

KEPT void in_handler(int number)
{
    (void)number;
    burn(10 * tenth);
    NO_TAIL_CALL();
}

KEPT _Noreturn void never_returns(void)
{
    burn(5 * tenth);
    _exit(0);
}

// Its call is its last instruction, so the return address lies outside it.
KEPT void in_child(void)
{
    never_returns();
}

// Each frame is large and differs in size, so that it is found through a register.
KEPT void dig(int depth, double milliseconds)
{
    char room[1024 + depth % 3];
    memset(room, depth, sizeof(room));
    if (depth)
        dig(depth - 1, milliseconds);
    else if (milliseconds > 0)
        burn(milliseconds);
    else
        spin();
    __asm__ volatile("" ::"r"(room) : "memory");
}

KEPT void left(double milliseconds)
{
    dig(200, milliseconds);
    NO_TAIL_CALL();
}

KEPT void right(void)
{
    dig(200, 0);
    NO_TAIL_CALL();
}

KEPT void hollow(void)
{
    char untouched[40000];
    __asm__ volatile("" ::"r"(untouched) : "memory");
    while (now() < 10 * tenth)
        spin();
}

int main(int count, char **arguments)
{
    const char *mode = count > 2 ? arguments[2] : "";
    tenth = atof(arguments[1]) / 10;
    pthread_t thread;
    if (strcmp(mode, "family") == 0) {
        if (fork() == 0)
            in_child();
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        wait(NULL);
    } else if (strcmp(mode, "signal") == 0) {
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
    } else if (strcmp(mode, "hollow") == 0) {
        hollow();
    } else if (strcmp(mode, "deep") == 0) {
        left(10 * tenth);
    } else if (strcmp(mode, "alternate") == 0) {
        // The stacks differ only at their outer ends, and only those below `left` go through `burn`.
        while (now() < 10 * tenth) {
            left(0.01);
            right();
        }
    } else {
        light();
        heavy();
        recurse(20);
    }
    return 0;
}
