// Threads, recursion, tail calls, an exception, a logged argument and an event, under XRay in either mode.
// Usage: xray_work ROUNDS THREADS [fdr CONFIGURATION]
#include <pthread.h>
#include <stdlib.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#define TRACED [[clang::xray_always_instrument, gnu::noinline]]

static volatile long sink;
static int rounds;

namespace work
{
TRACED void leaf(int turns)
{
    for (int i = 0; i < turns; i++)
        sink = sink + i;
}

TRACED int fibonacci(int n)
{
    int result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sink = result;
    return result;
}

TRACED void tail(int turns)
{
    leaf(turns);
}

TRACED [[clang::xray_log_args(1)]] void with_argument(long value)
{
    leaf(3);
    sink = value;
}

TRACED void thrower()
{
    throw 1;
}

TRACED void catcher()
{
    try {
        thrower();
    } catch (int) {
        sink = 0;
    }
}

TRACED void with_event()
{
    __xray_customevent("it's\n\xff", 6);
}

TRACED void *worker(void *)
{
    for (int round = 0; round < rounds; round++) {
        fibonacci(round % 6);
        tail(round % 50);
        with_argument(round);
    }
    catcher();
    with_event();
    return nullptr;
}
} // namespace work

[[clang::xray_never_instrument]] int main(int count, char **arguments)
{
    rounds = atoi(arguments[1]);
    if (count > 3) {
        __xray_log_select_mode("xray-fdr");
        __xray_log_init_mode("xray-fdr", arguments[4]);
        __xray_patch();
    }
    pthread_t threads[64];
    int thread_count = atoi(arguments[2]);
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], nullptr, work::worker, nullptr);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], nullptr);
    if (count > 3) {
        __xray_log_finalize();
        __xray_log_flushLog();
    }
}
