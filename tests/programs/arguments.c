// Functions with arguments and results of every kind.
#include "scenario.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>

// Weak, so that no call is dropped as pure.
#undef KEPT
#define KEPT __attribute__((noinline, weak))

enum color { RED, GREEN = 5, BLUE = -1 };

struct point {
    int x, y;
};

struct mixed {
    double real;
    long integer;
};

typedef struct {
    long words[4];
} large;

#define USE(value) ({ __asm__ volatile("" ::"m"(value)); })

KEPT int integers(int a, unsigned b, long c, short d, char e, bool f, int g, long h)
{
    USE(b), USE(c), USE(d), USE(e), USE(f), USE(h);
    return a - g;
}

KEPT double floats(float a, int b, double c)
{
    return a + b + c;
}

KEPT long double extended(int a, long double b)
{
    return a * b;
}

KEPT const char *strings(const char *a, const char *b)
{
    USE(b);
    return a;
}

KEPT enum color colors(enum color a)
{
    return a == RED ? BLUE : RED;
}

KEPT large structs(struct point a, int b, struct mixed c, double d, large e, int f, int g, int h)
{
    USE(a), USE(b), USE(c), USE(d), USE(f), USE(g), USE(h);
    return e;
}

LEAF(callback)

KEPT void pointers(void (*function)(void), void *data)
{
    USE(function), USE(data);
}

KEPT int inner(int value)
{
    return value + 1;
}

KEPT int outer(int value)
{
    return inner(value * 2);
}

void *volatile block;

KEPT void allocate(size_t size)
{
    block = malloc(size);
    STAY();
}

KEPT void little(void)
{
    for (int i = 0; i < 10; i++)
        allocate(10);
}

KEPT void much(void)
{
    allocate(5000);
    STAY();
}

int main(void)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + 4096, 4096);
    memset(pages, 'x', 4096);
    pages[200] = '\0';
    integers(-1, 4000000000U, -5000000000L, -4, 'e', true, 7, 8);
    floats(1.5f, 2, 0.25);
    extended(2, 1.25L);
    strings("a \"b\"\n\033[1m", NULL);
    strings((const char *)16, pages);
    strings("", pages + 4090);
    colors(GREEN);
    colors(RED);
    structs((struct point){1, 2}, 3, (struct mixed){4, 5}, 6, (large){{7}}, 8, 9, 10);
    pointers(callback, (void *)0x1234);
    for (int i = 1; i <= 4; i++)
        outer(i);
    little();
    much();
    open("/nonexistent", O_WRONLY | O_CLOEXEC);
    return 0;
}
