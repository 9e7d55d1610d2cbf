// Resources that end with their scope.
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// `SCOPED(name) declaration` releases the variable when it goes out of scope.
#define SCOPED(name) __attribute__((cleanup(name##_leave_scope)))

// Makes SCOPED(name) work on a `struct name *`, by name_destroy().
#define SCOPE_DESTROYS(name)                                      \
    static inline void name##_leave_scope(struct name **variable) \
    {                                                             \
        if (*variable)                                            \
            name##_destroy(*variable);                            \
    }

// Makes SCOPED(name) work on a `struct name`, by name_fini().
#define SCOPE_FINISHES(name)                                     \
    static inline void name##_leave_scope(struct name *variable) \
    {                                                            \
        name##_fini(variable);                                   \
    }

// Takes a pointer out of a scoped variable.
#define MOVE(variable)                            \
    ({                                            \
        __typeof__(variable) moved_ = (variable); \
        (variable) = NULL;                        \
        moved_;                                   \
    })

static inline void memory_leave_scope(void *variable)
{
    free(*(void **)variable);
}

static inline void descriptor_leave_scope(const int *variable)
{
    if (*variable >= 0)
        close(*variable);
}
