// What a program can see of its own state. Each scenario prints the same whether or not it is traced.
#define _GNU_SOURCE
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Enough calls to fill many blocks of the log, so that the slow paths of the hooks run too.
enum { ROUNDS = 20000 };

LEAF(leaf)

#define VECTOR_TEST(name, feature, type)                                                                          \
    __attribute__((target(feature))) KEPT type name##_sum(type a, type b, type c, type d, type e, type f, type g, \
                                                          type h)                                                 \
    {                                                                                                             \
        return a + b + c + d + e + f + g + h;                                                                     \
    }                                                                                                             \
    __attribute__((target(feature))) KEPT void name(void)                                                         \
    {                                                                                                             \
        type a = {1, 2, 3, 4}, total = {0};                                                                       \
        a[sizeof(a) / sizeof(a[0]) - 1] = 9;                                                                      \
        for (int i = 0; i < ROUNDS; i++)                                                                          \
            total = name##_sum(total, a, a * 2, a * 3, a * 4, a * 5, a * 6, a * 7);                               \
        printf("%f %f\n", total[2], total[sizeof(a) / sizeof(a[0]) - 1]);                                         \
    }

VECTOR_TEST(avx, "avx", __m256d)
VECTOR_TEST(avx512, "avx512f", __m512d)

struct pair {
    long integer;
    double real;
};

struct large {
    long words[5];
};

KEPT long double extended(long double a, long double b)
{
    return a * b;
}

KEPT _Complex long double complex_extended(long double a)
{
    return a + 2 * a * 1.0i;
}

KEPT struct pair make_pair(long seed)
{
    return (struct pair){seed, seed / 4.0};
}

KEPT __int128 wide(long seed)
{
    return (__int128)seed << 70 | 5;
}

KEPT struct large make_large(struct large from)
{
    from.words[4]++;
    return from;
}

KEPT double variadic(int count, ...)
{
    va_list list;
    double sum = 0;
    va_start(list, count);
    while (count--)
        sum += va_arg(list, double) + va_arg(list, int);
    va_end(list);
    return sum;
}

KEPT void values(void)
{
    long double product = 1;
    double sum = 0;
    struct large large = {0};
    for (int i = 0; i < ROUNDS; i++) {
        struct pair pair = make_pair(i);
        product = extended(product, 1.0001L) + __imag__ complex_extended(1e-9L);
        sum += pair.real + pair.integer + (long)(wide(i) >> 70) + variadic(3, 0.5, 1, 1.5, 2, 2.5, 3);
        large = make_large(large);
    }
    printf("%.15Lf %f %ld\n", product, sum, large.words[4]);
}

// gcc keeps values in any register that it sees this function leave alone.
static __attribute__((noinline)) long modest(long value)
{
    STAY();
    return value * 3 + 1;
}

KEPT void registers(void)
{
    unsigned long a = getpid() > 0, b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7;
    unsigned long j = a + 8, k = a + 9, l = a + 10, m = a + 11;
    double x = a, y = b;
    for (int i = 0; i < ROUNDS; i++) {
        a += modest(i) + m, b ^= a, c += b, d ^= c, e += d, f ^= e, g += f, h ^= g, j += h, k ^= j, l += k, m ^= l;
        x += y, y += 0.5;
    }
    printf("%lu %lu %lu %lu %lu %lu %lu %lu %lu %lu %lu %lu %f\n", a, b, c, d, e, f, g, h, j, k, l, m, x);
}

KEPT void sets_errno(int value)
{
    CHECK(errno == value - 1);
    errno = value;
}

KEPT void error_number(void)
{
    errno = 0;
    for (int i = 1; i < ROUNDS; i++)
        sets_errno(i);
}

static inline __attribute__((always_inline)) void print_place(void *address)
{
    Dl_info info;
    CHECK(dladdr(address, &info));
    printf("%s+%#lx\n", basename(info.dli_fname), (char *)address - (char *)info.dli_fbase);
}

KEPT void print_backtrace(void)
{
    void *frames[32];
    for (int size = 2; size <= 32; size += 30)
        for (int i = 0, count = backtrace(frames, size); i < count; i++)
            print_place(frames[i]);
}

KEPT void *caller(void)
{
    return __builtin_return_address(0);
}

KEPT void *caller_of_large_frame(void)
{
    volatile char room[1000];
    room[0] = 0;
    leaf();
    return __builtin_return_address(0);
}

KEPT void callers(void)
{
    print_backtrace();
    print_place(caller());
    print_place(caller_of_large_frame());
}

static void crash_handler(int number)
{
    print_backtrace();
    exit(0);
}

KEPT int dereference(int *pointer)
{
    return pointer[0] + pointer[1];
}

KEPT void crash(void)
{
    signal(SIGSEGV, crash_handler);
    printf("%d\n", dereference(NULL));
}

KEPT void *next_symbol(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

KEPT void symbols(void)
{
    print_place(next_symbol("puts"));
    print_place(dlsym(RTLD_DEFAULT, "malloc"));
    print_place((void *)getenv);
}

KEPT void surroundings(void)
{
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    printf("%d %lu\n", open("/dev/null", O_RDONLY), getauxval(AT_PAGESZ));
    for (int descriptor = 0; descriptor < 2000; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d\n", descriptor);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d%d ", sigismember(&blocked, number), action.sa_handler == SIG_DFL);
    }
    printf("%d\n", wait(NULL));
    fflush(stdout);
    CHECK(system("env") == 0);
}

KEPT long consume(long left)
{
    volatile char room[200];
    room[0] = 1;
    return left ? consume(left - 1) + room[0] : 0;
}

KEPT void *fill_stack(void *unused)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &size);
    CHECK(consume(((char *)&size - (char *)lowest - 2048) / 256) > 100);
    return NULL;
}

KEPT void stack_room(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    CHECK(pthread_create(&thread, &attributes, fill_stack, NULL) == 0);
    pthread_join(thread, NULL);
}

KEPT void *use_heap(void *unused)
{
    void *volatile block = malloc(20 << 20);
    CHECK(block);
    for (int i = 0; i < ROUNDS; i++)
        leaf();
    return NULL;
}

KEPT void limits(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_DATA, &(struct rlimit){24 << 20, 24 << 20});
    setrlimit(RLIMIT_AS, &(struct rlimit){32 << 20, 32 << 20});
    use_heap(NULL);
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    printf("%lu %lu\n", limit.rlim_cur, limit.rlim_max);
}

static int order;

KEPT void before_constructors(void)
{
    order = order * 10 + 1;
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = before_constructors;

__attribute__((constructor)) KEPT void constructor(void)
{
    order = order * 10 + 2;
}

KEPT int chosen(void)
{
    return order;
}

KEPT void *resolver(void)
{
    leaf();
    return chosen;
}

int indirect(void) __attribute__((ifunc("resolver")));

KEPT void early(void)
{
    printf("%d\n", indirect());
}

int main(int argc, char **argv)
{
    RUN(avx)
    RUN(avx512)
    RUN(values)
    RUN(registers)
    RUN(error_number)
    RUN(callers)
    RUN(crash)
    RUN(symbols)
    RUN(surroundings)
    RUN(stack_room)
    RUN(limits)
    RUN(early)
    return 98;
}
