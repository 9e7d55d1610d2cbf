// Runs until its input ends, with threads that are busy, in malloc, and waiting. It exits with 0 if none saw anything
// odd.
#define _GNU_SOURCE
#include "scenario.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

LEAF(leaf)

KEPT double halve(double value)
{
    return value / 2;
}

KEPT void handle(void)
{
    leaf();
    usleep(200);
    STAY();
}

KEPT void *serve(void *unused)
{
    for (;;)
        handle();
}

KEPT void *compute(void *unused)
{
    errno = 1234;
    for (double value = 1;; value++)
        CHECK(halve(value) * 2 == value && errno == 1234);
}

KEPT void *allocate(void *unused)
{
    for (size_t size = 0;; size++) {
        void *volatile block = malloc(2000 + size % 5000);
        free(block);
    }
}

KEPT void *wait_for_events(void *unused)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    exit(3);
}

KEPT void *sleep_long(void *unused)
{
    sleep(1000);
    exit(4);
}

// Each line of input makes a child, which serves too.
KEPT void obey(void)
{
    errno = 0;
    for (char letter; read(0, &letter, 1) == 1;) {
        pid_t child = fork();
        if (!child) {
            while (!poll(&(struct pollfd){0, 0}, 1, 1))
                leaf();
            _exit(0);
        }
        printf("%d\n", child);
        fflush(stdout);
    }
    CHECK(!errno);
}

int main(int argc, char **argv)
{
    void *(*const bodies[])(void *) = {
        ['s'] = serve, ['c'] = compute, ['a'] = allocate, ['e'] = wait_for_events, ['l'] = sleep_long};
    pthread_t thread;
    for (const char *letter = argv[1]; *letter; letter++)
        pthread_create(&thread, NULL, bodies[(int)*letter], NULL);
    puts("ready");
    fflush(stdout);
    if (argc > 2)
        allocate(NULL);
    obey();
    return 0;
}
