// Control that leaves functions other than by their returns.
#define _GNU_SOURCE
#include "scenario.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

LEAF(after)
LEAF(one)
LEAF(two)

static sigjmp_buf place;

KEPT void jumper(void)
{
    siglongjmp(place, 1);
}

KEPT void middle(void (*next)(void))
{
    next();
    STAY();
}

KEPT void many(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    CHECK(a + b + c + d + e + f + g + h + i + j == 55);
}

// The next call has stack arguments, so it enters below the frames that were left.
KEPT void long_jump(void)
{
    if (!sigsetjmp(place, 1))
        middle(jumper);
    many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    STAY();
}

KEPT void jumping_handler(int number)
{
    jumper();
    STAY();
}

KEPT void signaller(void)
{
    raise(SIGUSR1);
    STAY();
}

KEPT void returning_handler(int number)
{
    one();
    STAY();
}

// The handler's stack lies above the frames that it interrupts.
KEPT void signal_stack(void)
{
    char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = returning_handler, .sa_flags = SA_ONSTACK}, NULL);
    middle(signaller);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = jumping_handler, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(place, 1))
        middle(signaller);
    after();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static volatile long ticks;

KEPT void tick(int number)
{
    two();
    ticks++;
}

KEPT void signal_storm(void)
{
    long calls = 0;
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; ticks < 3000; calls++)
        middle(one);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    fprintf(stderr, "%ld %ld\n", calls, ticks);
}

KEPT void cleanup(void *unused)
{
    after();
    STAY();
}

KEPT void quitter(void)
{
    pthread_exit(NULL);
}

KEPT void sleeper(void)
{
    for (;;)
        pause();
}

KEPT void *thread_main(void *next)
{
    pthread_cleanup_push(cleanup, NULL);
    middle((void (*)(void))next);
    pthread_cleanup_pop(0);
    return NULL;
}

KEPT void thread_exit(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, quitter);
    pthread_join(thread, NULL);
}

KEPT void thread_cancel(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, thread_main, sleeper);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    CHECK(result == PTHREAD_CANCELED);
}

static ucontext_t scheduler, contexts[2];

KEPT void yield(int index)
{
    swapcontext(&contexts[index], &scheduler);
    STAY();
}

KEPT void first_body(void)
{
    one();
    yield(0);
    one();
    STAY();
}

KEPT void second_body(void)
{
    two();
    yield(1);
    two();
    STAY();
}

KEPT void *resume(void *index)
{
    swapcontext(&scheduler, &contexts[(long)index]);
    STAY();
    return NULL;
}

KEPT void prepare(int index, char *stack, void (*body)(void))
{
    getcontext(&contexts[index]);
    contexts[index].uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
    contexts[index].uc_link = &scheduler;
    makecontext(&contexts[index], body, 0);
}

KEPT void coroutines(void)
{
    char local[1 << 16];
    prepare(0, local, first_body);
    prepare(1, malloc(1 << 16), second_body);
    for (long i = 0; i < 4; i++)
        resume((void *)(i % 2));
    after();
    STAY();
}

enum { ROUNDS = 2000 };
static pthread_barrier_t barrier;

KEPT void endless_body(void)
{
    for (;;) {
        one();
        yield(0);
    }
}

KEPT void *take_turns(void *parity)
{
    for (long i = 0; i < ROUNDS; i++) {
        if (i % 2 == (long)parity)
            resume(0);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

KEPT void moving_coroutine(void)
{
    pthread_t threads[2];
    pthread_barrier_init(&barrier, NULL, 2);
    prepare(0, malloc(1 << 16), endless_body);
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, take_turns, (void *)i);
    for (long i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

KEPT void *lend(void *unused)
{
    resume(0);
    return unused;
}

static void on_another_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

KEPT void lent_body(void)
{
    yield(0);
    first_body();
    STAY();
}

KEPT void lent_coroutine(void)
{
    prepare(0, malloc(1 << 16), lent_body);
    resume(0);
    on_another_thread(lend);
    resume(0);
    STAY();
}

KEPT void lent_in_children(void)
{
    for (int i = 0; i < 2; i++) {
        if (!fork()) {
            lent_coroutine();
            _exit(0);
        }
        wait(NULL);
    }
}

// As in QEMU: only the first entry is a switch of context.
static sigjmp_buf inside;

KEPT void jumping_body(void)
{
    if (!sigsetjmp(inside, 0))
        siglongjmp(place, 1);
    one();
    siglongjmp(place, 1);
}

KEPT void *start_jumper(void *unused)
{
    prepare(0, malloc(1 << 16), jumping_body);
    if (!sigsetjmp(place, 0))
        resume(0);
    return unused;
}

KEPT void coroutine_by_jumps(void)
{
    on_another_thread(start_jumper);
    if (!sigsetjmp(place, 0))
        siglongjmp(inside, 1);
    after();
    STAY();
}

KEPT long odd(long left);

KEPT long even(long left)
{
    return left ? odd(left - 1) : 1;
}

KEPT long odd(long left)
{
    return left ? even(left - 1) : 0;
}

KEPT void tail_calls(void)
{
    CHECK(even(getenv("COUNT") ? atol(getenv("COUNT")) : 4));
    after();
    STAY();
}

KEPT long descend(long left)
{
    long depth = left ? descend(left - 1) : 0;
    STAY();
    return depth + 1;
}

KEPT void deep(void)
{
    CHECK(descend(199999) == 200000);
}

int main(int argc, char **argv)
{
    if (getenv("WAITS")) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    RUN(long_jump)
    RUN(signal_stack)
    RUN(signal_storm)
    RUN(thread_exit)
    RUN(thread_cancel)
    RUN(coroutines)
    RUN(moving_coroutine)
    RUN(lent_coroutine)
    RUN(lent_in_children)
    RUN(coroutine_by_jumps)
    RUN(tail_calls)
    RUN(deep)
    return 98;
}
