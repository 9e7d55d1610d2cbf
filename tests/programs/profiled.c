// A little of all that a profile has to describe. The argument is the number of rounds.
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static unsigned seed = 1, calls;

static unsigned chance(void)
{
    seed = seed * 1103515245 + 12345;
    return seed >> 16;
}

static unsigned mix(unsigned value)
{
    return value & 1 ? value * 3 + chance() : value / 2;
}

APART __attribute__((cold)) unsigned rare(unsigned value)
{
    return value ^ chance();
}

APART unsigned never(unsigned value)
{
    return (unsigned)printf("%u\n", value);
}

APART unsigned leaf(unsigned value)
{
    for (unsigned i = 0; i < value % 13; i++)
        value += mix(i + value);
    if (value % 64 == 0)
        value = rare(value) + rare(value + 1);
    __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST);
    return value;
}

APART unsigned passes_on(unsigned value)
{
    return leaf(value + chance());
}

APART unsigned passes_on_twice(unsigned value)
{
    return passes_on(value ^ chance());
}

APART unsigned chooses(unsigned value)
{
    switch (value % 7) {
    case 0:
        return leaf(value) + 1;
    case 1:
        return mix(value) * 5;
    case 2:
        return passes_on(value) + 2;
    case 3:
        return value * value;
    case 4:
        return mix(mix(value)) - 3;
    default:
        return value + chance();
    }
}

#ifndef NO_RECURSION
APART unsigned walks(unsigned depth, unsigned value);

APART unsigned turns(unsigned depth, unsigned value)
{
    return mix(walks(depth - 1, value + 1));
}

APART unsigned walks(unsigned depth, unsigned value)
{
    if (!depth)
        return leaf(value) + 1;
    value = chance() % 4 ? walks(depth - 1, value) : turns(depth, value);
    return mix(value);
}
#else
#define walks(depth, value) 0
#endif

static int compare(const void *left, const void *right)
{
    return (int)(chooses(*(const unsigned *)left) % 100) - (int)(*(const unsigned *)right % 100);
}

unsigned (*volatile steps[])(unsigned) = {leaf, chooses, passes_on_twice};

#ifdef AS_LIBRARY
#define main library_main
#endif

int main(int count, char **arguments)
{
    unsigned total = 0, values[6];
    for (long round = count > 1 ? atol(arguments[1]) : never(total); round > 0; round--) {
        for (unsigned i = 0; i < 6; i++)
            values[i] = steps[chance() % 3](total + i);
        qsort(values, 6, sizeof(*values), compare);
        total += values[0] + passes_on_twice(total);
        total += walks(total % 9, total);
    }
    printf("%u\n", total);
    return count > 2 ? atoi(arguments[2]) : 0;
}
