// A typed array that grows. All zeroes is the empty vector. The macros may evaluate `vector` more than once.
#pragma once

#include "base/scope.h"

#include <stdint.h>
#include <string.h>

#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

void *vector_grow(void *items, size_t item_size, size_t wanted, size_t *capacity) __attribute__((returns_nonnull));

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__((vector)->items[0]))

// Makes room for `extra` more items, and returns where they go.
#define vector_reserve(vector, extra)                                                                               \
    ({                                                                                                              \
        size_t wanted_ = (vector)->count + (extra);                                                                 \
        if (UNLIKELY(wanted_ > (vector)->capacity || !(vector)->items))                                             \
            (vector)->items = vector_grow((vector)->items, VECTOR_ITEM_SIZE(vector), wanted_, &(vector)->capacity); \
        (vector)->items + (vector)->count;                                                                          \
    })

#define vector_push(vector, ...)                            \
    ({                                                      \
        __typeof__((vector)->items[0]) item_ = __VA_ARGS__; \
        *vector_reserve(vector, 1) = item_;                 \
        &(vector)->items[(vector)->count++];                \
    })

#define vector_append(vector, source, source_count)                                             \
    do {                                                                                        \
        size_t added_ = (source_count);                                                         \
        if (added_)                                                                             \
            memcpy(vector_reserve(vector, added_), (source), added_ *VECTOR_ITEM_SIZE(vector)); \
        (vector)->count += added_;                                                              \
    } while (0)

// Adds zeroed items until there are at least `total`.
#define vector_extend(vector, total)                                                     \
    do {                                                                                 \
        size_t total_ = (total);                                                         \
        if (total_ > (vector)->count) {                                                  \
            size_t added_ = total_ - (vector)->count;                                    \
            memset(vector_reserve(vector, added_), 0, added_ *VECTOR_ITEM_SIZE(vector)); \
            (vector)->count = total_;                                                    \
        }                                                                                \
    } while (0)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_each(item, vector) \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

#define vector_sort(vector, compare)                                                    \
    do {                                                                                \
        if ((vector)->count)                                                            \
            qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare); \
    } while (0)

#define vector_sort_with(vector, compare, context)                                                 \
    do {                                                                                           \
        if ((vector)->count)                                                                       \
            qsort_r((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare, context); \
    } while (0)

// How many items of a vector that is sorted by `member` have it at most `key`.
#define vector_count_up_to(vector, member, key)               \
    ({                                                        \
        size_t low_ = 0;                                      \
        for (size_t high_ = (vector)->count; low_ < high_;) { \
            size_t middle_ = low_ + (high_ - low_) / 2;       \
            if ((vector)->items[middle_].member <= (key))     \
                low_ = middle_ + 1;                           \
            else                                              \
                high_ = middle_;                              \
        }                                                     \
        low_;                                                 \
    })

#define vector_fini(vector)                       \
    do {                                          \
        free((void *)(vector)->items);            \
        (vector)->items = NULL;                   \
        (vector)->count = (vector)->capacity = 0; \
    } while (0)

// The items are a vector's first member.
#define vector_leave_scope memory_leave_scope

typedef VECTOR(uint8_t) byte_vector;
typedef VECTOR(const char *) string_vector;
