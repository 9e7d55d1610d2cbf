// Handles many quick requests and one slow one, and steers its own trace if it is asked to.
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef STEERS
#include <calltrie.h>
#endif

LEAF(leaf)
LEAF(before)
LEAF(inside)
LEAF(after)

KEPT void handle_request(int is_slow)
{
    for (int i = rand() % 20; i; i--)
        leaf();
    if (is_slow)
        usleep(300000);
    STAY();
}

KEPT void serve(void)
{
    before();
    for (int i = 0; i < 1000000; i++)
        handle_request(i == 500000);
    after();
    if (getenv("CRASH"))
        abort();
}

KEPT void signals(void)
{
    before();
    raise(SIGUSR1);
    inside();
    raise(SIGUSR2);
    after();
    STAY();
}

KEPT void touch(void)
{
    memset(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);
    STAY();
}

static volatile short level;
volatile long wide;

KEPT void count(void)
{
    before();
    level = -3;
    inside();
    after();
    wide = 1L << 40;
}

KEPT void steers(void)
{
#ifdef STEERS
    before();
    calltrie_start();
    inside();
    calltrie_mark("half way");
    calltrie_snapshot();
    calltrie_stop();
    after();
    STAY();
#endif
}

int main(int argc, char **argv)
{
    RUN(serve)
    RUN(signals)
    RUN(touch)
    RUN(count)
    RUN(steers)
    return 98;
}
