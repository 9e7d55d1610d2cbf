// C++ control flow.
#include "scenario.h"

#include <coroutine>
#include <csignal>
#include <exception>
#include <pthread.h>
#include <stdexcept>
#include <thread>

namespace own
{

LEAF(after)
LEAF(caught)
LEAF(destroyed)

struct guard {
    __attribute__((always_inline)) ~guard()
    {
        destroyed();
        STAY();
    }
};

KEPT void thrower()
{
    throw std::runtime_error("thrown");
}

KEPT void middle(void (*next)())
{
    guard held;
    next();
}

KEPT void many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    CHECK(a + b + c + d + e + f + g + h + i + j == 55);
}

KEPT void simple()
{
    try {
        middle(thrower);
    } catch (const std::exception &error) {
        puts(error.what());
    }
    many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    STAY();
}

KEPT void rethrower()
{
    try {
        thrower();
    } catch (...) {
        caught();
        throw;
    }
}

KEPT void rethrow()
{
    try {
        middle(rethrower);
    } catch (const std::exception &error) {
        puts(error.what());
    }
    after();
    STAY();
}

KEPT void swallower()
{
    try {
        thrower();
    } catch (...) {
        caught();
    }
}

struct throwing_guard {
    __attribute__((always_inline)) ~throwing_guard()
    {
        swallower();
    }
};

KEPT void nester()
{
    throwing_guard held;
    thrower();
}

KEPT void nested()
{
    try {
        nester();
    } catch (...) {
        after();
    }
}

KEPT int dereference(int *pointer)
{
    return pointer[0] + pointer[1];
}

KEPT void handler(int)
{
    thrower();
}

KEPT void fault()
{
    signal(SIGSEGV, handler);
    try {
        printf("%d\n", dereference(nullptr));
    } catch (const std::exception &) {
        caught();
    }
}

KEPT void quitter()
{
    pthread_exit(nullptr);
}

KEPT void *thread_main(void *)
{
    static thread_local guard lasting;
    middle(quitter);
    return &lasting;
}

KEPT void thread_exit()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, thread_main, nullptr);
    pthread_join(thread, nullptr);
}

struct generator {
    struct promise_type {
        int value;
        generator get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        std::suspend_always yield_value(int next)
        {
            value = next;
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            caught();
        }
    };
    std::coroutine_handle<promise_type> handle;
};

KEPT generator count()
{
    for (int i = 0; i < 2; i++)
        co_yield i;
    thrower();
}

KEPT void stackless()
{
    generator numbers = count();
    for (numbers.handle.resume(); !numbers.handle.done(); numbers.handle.resume()) {
        printf("%d\n", numbers.handle.promise().value);
        after();
    }
    numbers.handle.destroy();
    STAY();
}

} // namespace own

int main(int argc, char **argv)
{
    using namespace own;
    RUN(simple)
    RUN(rethrow)
    RUN(nested)
    RUN(fault)
    RUN(thread_exit)
    RUN(stackless)
    return 98;
}
