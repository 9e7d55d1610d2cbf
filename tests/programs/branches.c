// What a program may do while its branches are followed. Link it with branches.S.
#define _GNU_SOURCE
#include "scenario.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

void counted(long rounds), add_restartably(long *counter, void *area);
int keeps_state(long rounds), patched(void);
extern char __executable_start[], etext[];

static char **arguments;

static double seconds_run(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define FOR_A_WHILE(seconds) for (double end_ = seconds_run() + (seconds); seconds_run() < end_;)

KEPT void spin(double seconds)
{
    FOR_A_WHILE(seconds)
    counted(20000);
}

static void counts(void)
{
    spin(0.15);
}

static void state(void)
{
    FOR_A_WHILE(0.15)
    CHECK(keeps_state(5000) == 0);
}

// ---- Signals ----

static volatile int is_in_own_code, seen_count, stray_count;

static void check_place(int number, siginfo_t *info, void *context)
{
    char *at = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    seen_count++;
    stray_count += is_in_own_code && (at < __executable_start || at >= etext);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static void signals(void)
{
    handle(SIGALRM, check_place);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 211}, {0, 211}}, NULL);
    while (seen_count < 2500) {
        is_in_own_code = 1;
        int has_changed = keeps_state(500);
        is_in_own_code = 0;
        CHECK(!has_changed);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(!stray_count);
}

static char *volatile fault_site, *volatile fault_after;

static void step_over(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK((char *)registers[REG_RIP] == fault_site && registers[REG_RDI] == 0x1234 && registers[REG_RCX] == 0);
    CHECK(number == SIGSEGV || info->si_addr == fault_site);
    registers[REG_RIP] = (greg_t)fault_after;
    seen_count++;
}

#define FAULT(name)                            \
    extern char name##_site[], name##_after[]; \
    void name(void);                           \
    fault_site = name##_site, fault_after = name##_after, name()

static void faults(void)
{
    handle(SIGFPE, step_over);
    handle(SIGSEGV, step_over);
    handle(SIGILL, step_over);
    for (int round = 0; round < 3000; round++) {
        counted(300);
        if (round % 4 == 0) {
            FAULT(divides);
        } else if (round % 4 == 1) {
            FAULT(stores_nearby);
        } else if (round % 4 == 2) {
            FAULT(calls_through_null);
        } else {
            FAULT(is_undefined);
        }
    }
    CHECK(seen_count == 3000);
}

static void blocks_signals(void)
{
    sigset_t all, before, after;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigprocmask(SIG_SETMASK, NULL, &before);
    spin(0.1);
    sigprocmask(SIG_SETMASK, NULL, &after);
    CHECK(memcmp(&before, &after, 8) == 0);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
}

// Children that end send a signal that is ignored, and must not wake anything.
static void waits(void)
{
    int poller = epoll_create1(0);
    struct epoll_event event;
    for (int round = 0; round < 20; round++) {
        if (!fork())
            _exit(usleep(2000));
        spin(0.001);
        CHECK(round % 2 ? epoll_wait(poller, &event, 1, 5) == 0 : poll(NULL, 0, 5) == 0);
        CHECK(usleep(100) == 0 && wait(NULL) > 0);
    }
}

static void stops(void)
{
    long *progress = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    for (; !child; ++*progress)
        CHECK(keeps_state(100) == 0);
    for (int round = 0, status; round < 20; round++) {
        usleep(3000);
        kill(child, SIGSTOP);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        long before = *(volatile long *)progress;
        usleep(1000);
        CHECK(*(volatile long *)progress == before);
        kill(child, SIGCONT);
        while (*(volatile long *)progress == before)
            usleep(100);
    }
    kill(child, SIGKILL);
    wait(NULL);
}

// ---- Code that changes ----

static void rewrite_and_call(uint8_t *code, int writable, int runnable)
{
    for (int value = 0; value < 1500; value++) {
        CHECK(mprotect(code, 4096, writable) == 0);
        code[0] = 0xb8; // mov $value, %eax; ret
        memcpy(code + 1, &value, 4);
        code[5] = 0xc3;
        CHECK(mprotect(code, 4096, runnable) == 0);
        for (int call = 0; call < 20000; call++)
            CHECK(((int (*)(void))code)() == value);
    }
}

static void generates_code(void)
{
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    rewrite_and_call(mmap(NULL, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), all, all);
}

static void patches_itself(void)
{
    rewrite_and_call((uint8_t *)patched, PROT_READ | PROT_WRITE, PROT_READ | PROT_EXEC);
}

// ---- Threads and processes ----

enum { THREAD_COUNT = 4, ADDITIONS = 100000 };

static void in_threads(void *(*work)(void *), void *argument)
{
    pthread_t threads[THREAD_COUNT];
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, work, argument);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
}

KEPT void *thread_work(void *unused)
{
    spin(0.05);
    return unused;
}

static void threads(void)
{
    in_threads(thread_work, NULL);
}

static void *add_often(void *counter)
{
    for (int i = 0; i < ADDITIONS; i++)
        add_restartably(counter, (char *)__builtin_thread_pointer() + __rseq_offset);
    return NULL;
}

static void sequences(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
    long counter = 0;
    in_threads(add_often, &counter);
    CHECK(!__rseq_size || counter == THREAD_COUNT * ADDITIONS);
}

static void *run_again(void *unused)
{
    execl(arguments[0], arguments[0], "counts", NULL);
    return unused;
}

// Three more processes: by fork, by vfork and exec, and by an exec from a second thread.
static void children(void)
{
    spin(0.05);
    if (!fork()) {
        spin(0.05);
        _exit(0);
    }
    if (!vfork())
        run_again(NULL);
    if (!fork()) {
        pthread_t thread;
        pthread_create(&thread, NULL, run_again, NULL);
        spin(10);
    }
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void sandboxed(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    int status = 0;
    if (!fork())
        counts(), _exit(0);
    CHECK(wait(&status) > 0 && status == 0);
}

// Works until its input ends.
static void serves(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){0, POLLIN}, 1, 0) == 0)
        CHECK(keeps_state(20000) == 0);
}

// ---- Other ways out of a function ----

static jmp_buf target;

KEPT void jump_from(int depth)
{
    counted(2);
    if (!depth)
        longjmp(target, 1);
    jump_from(depth - 1);
    STAY();
}

KEPT void after_jump(void)
{
    counted(2);
    STAY();
}

KEPT void jumps(void)
{
    FOR_A_WHILE(0.15)
    for (volatile int round = 0; round < 5000; round++) {
        if (!setjmp(target))
            jump_from(3);
        after_jump();
    }
}

int main(int argc, char **argv)
{
    arguments = argv;
    RUN(counts)
    RUN(state)
    RUN(signals)
    RUN(faults)
    RUN(blocks_signals)
    RUN(waits)
    RUN(stops)
    RUN(generates_code)
    RUN(patches_itself)
    RUN(threads)
    RUN(sequences)
    RUN(children)
    RUN(sandboxed)
    RUN(serves)
    RUN(jumps)
    return 2;
}
