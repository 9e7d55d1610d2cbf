// Threads, children, and the ways that a program ends.
#define _GNU_SOURCE
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

LEAF(in_child)
LEAF(in_parent)
LEAF(leaf)

static char *self[] = {NULL, "replaced", NULL};

static inline __attribute__((always_inline)) void await(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    in_parent();
    STAY();
}

KEPT void replaced(void)
{
    in_child();
    STAY();
}

KEPT void forks(void)
{
    pid_t child = fork();
    if (child)
        await(child);
    else
        in_child();
    STAY();
}

KEPT void bare_fork(void)
{
    pid_t child = syscall(SYS_fork);
    if (child)
        await(child);
    else
        in_child();
    STAY();
}

KEPT void vforks(void)
{
    pid_t child = vfork();
    if (!child) {
        leaf();
        execv(self[0], self);
        _exit(1);
    }
    await(child);
}

KEPT void spawns(void)
{
    pid_t child;
    CHECK(posix_spawn(&child, self[0], NULL, NULL, self, (char *[]){NULL}) == 0);
    await(child);
}

KEPT void execs(void)
{
    execv("/nonexistent", self);
    leaf();
    execv(self[0], self);
    STAY();
}

KEPT void daemonises(void)
{
    if (fork())
        return;
    setsid();
    if (fork())
        _exit(0);
    closefrom(0);
    usleep(100000);
    in_child();
    _exit(0);
}

KEPT void *busy(void *count)
{
    for (long i = 0; i < (long)count; i++)
        leaf();
    return NULL;
}

KEPT void threaded_fork(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, busy, (void *)1000000);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            in_child();
            _exit(0);
        }
        await(child);
    }
    pthread_join(thread, NULL);
}

KEPT void short_threads(void)
{
    for (int i = 0; i < 10000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, busy, (void *)1);
        pthread_join(thread, NULL);
    }
}

KEPT void busy_threads(void)
{
    pthread_t threads[64];
    for (int i = 0; i < 64; i++)
        pthread_create(&threads[i], NULL, busy, (void *)100000);
    for (int i = 0; i < 64; i++)
        pthread_join(threads[i], NULL);
}

KEPT void *named(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    leaf();
    return NULL;
}

KEPT void names_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, named, NULL);
    pthread_join(thread, NULL);
}

KEPT void die(int how)
{
    if (how == SIGSEGV)
        *(volatile int *)NULL = 0;
    if (how)
        raise(how);
    _exit(7);
}

#define ENDING(name, how)    \
    KEPT void name(void)     \
    {                        \
        busy((void *)50000); \
        die(how);            \
        STAY();              \
    }

ENDING(crashes, SIGSEGV)
ENDING(is_killed, SIGKILL)
ENDING(exits, 0)

// Goes on when its input ends.
KEPT void waits(void)
{
    busy((void *)1000);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    busy((void *)5000000);
    STAY();
}

int main(int argc, char **argv)
{
    self[0] = argv[0];
    RUN(replaced)
    RUN(forks)
    RUN(bare_fork)
    RUN(vforks)
    RUN(spawns)
    RUN(execs)
    RUN(daemonises)
    RUN(threaded_fork)
    RUN(short_threads)
    RUN(busy_threads)
    RUN(names_thread)
    RUN(crashes)
    RUN(is_killed)
    RUN(exits)
    RUN(waits)
    return 98;
}
