// A function that can fail returns NULL, or an error that its caller owns.
#pragma once

#include "base/memory.h"
#include "base/scope.h"

#include <errno.h>
#include <string.h>

struct error;

struct error *error_from_text(char *owned_text) __attribute__((returns_nonnull));
const char *error_text(const struct error *error);
void error_destroy(struct error *error);
SCOPE_DESTROYS(error)

#define MUST_CHECK __attribute__((warn_unused_result))
#define error_new(...) error_from_text(memory_format(__VA_ARGS__))

// Appends what errno says.
#define error_system(format, ...)                                   \
    ({                                                              \
        int number_ = errno;                                        \
        error_new(format ": %s", ##__VA_ARGS__, strerror(number_)); \
    })

#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (UNLIKELY(error_))          \
            return error_;             \
    } while (0)

// Remarks for the user that do not stop the work.
struct notices {
    void (*say)(const char *text);
};

extern const struct notices unheard_notices;

#define notices_say(notices, ...)                                  \
    do {                                                           \
        SCOPED(memory) char *notice_ = memory_format(__VA_ARGS__); \
        (notices)->say(notice_);                                   \
    } while (0)
