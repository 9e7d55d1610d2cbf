// A test program is a set of scenarios, and its first argument names the one to run.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa))
#endif

// Keeps a function from being dropped as pure, and the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

// The shortest function that can be patched.
#define LEAF(name)                            \
    KEPT void name(void)                      \
    {                                         \
        __asm__ volatile("nop" ::: "memory"); \
    }

#define CHECK(condition) ((condition) ? (void)0 : (void)(printf("line %d failed\n", __LINE__), exit(99)))

#define RUN(scenario)                                  \
    if (argc > 1 && strcmp(argv[1], #scenario) == 0) { \
        scenario();                                    \
        puts("done");                                  \
        return 0;                                      \
    }
