// A vector as a binary heap. Its first item is the one that `is_before`, which takes two items, puts before all others.
#pragma once

#include "base/vector.h"

// Puts an item in the place of the one at `index`, and lets it sink as far as it must.
#define heap_replace(heap, index, item, is_before)                                          \
    do {                                                                                    \
        __auto_type items_ = (heap)->items;                                                 \
        __typeof__(*items_) sinking_ = (item);                                              \
        size_t at_ = (index), count_ = (heap)->count;                                       \
        for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {                \
            child_ += child_ + 1 < count_ && is_before(items_[child_ + 1], items_[child_]); \
            if (!is_before(items_[child_], sinking_))                                       \
                break;                                                                      \
            items_[at_] = items_[child_];                                                   \
        }                                                                                   \
        items_[at_] = sinking_;                                                             \
    } while (0)

// Puts an item in the place of the one at `index`, and lets it rise as far as it must.
#define heap_raise(heap, index, item, is_before)                                             \
    do {                                                                                     \
        __auto_type rising_ = (item);                                                        \
        size_t at_ = (index);                                                                \
        for (; at_ && is_before(rising_, (heap)->items[(at_ - 1) / 2]); at_ = (at_ - 1) / 2) \
            (heap)->items[at_] = (heap)->items[(at_ - 1) / 2];                               \
        (heap)->items[at_] = rising_;                                                        \
    } while (0)

#define heap_push(heap, item, is_before)                                    \
    do {                                                                    \
        vector_push(heap, item);                                            \
        heap_raise(heap, (heap)->count - 1, *vector_last(heap), is_before); \
    } while (0)

// The hole sinks to the bottom, and the last item rises from there. That leaves equal items in the order that C++'s
// priority_queue gives them, on which the agreement with llvm-profgen rests.
#define heap_drop_first(heap, is_before)                                                     \
    do {                                                                                     \
        __auto_type items_ = (heap)->items;                                                  \
        size_t hole_ = 0, count_ = --(heap)->count;                                          \
        for (size_t child_; (child_ = 2 * hole_ + 1) < count_; hole_ = child_) {             \
            child_ += child_ + 1 < count_ && !is_before(items_[child_], items_[child_ + 1]); \
            items_[hole_] = items_[child_];                                                  \
        }                                                                                    \
        heap_raise(heap, hole_, items_[count_], is_before);                                  \
    } while (0)

// The item that would be the first without the first; NULL if there is none.
#define heap_second(heap, is_before) \
    ((heap)->count < 2 ? NULL        \
                       : &(heap)->items[1 + ((heap)->count > 2 && is_before((heap)->items[2], (heap)->items[1]))])
