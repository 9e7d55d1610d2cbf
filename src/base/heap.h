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

#define heap_push(heap, item, is_before)                                                     \
    do {                                                                                     \
        __auto_type rising_ = *vector_push(heap, item);                                      \
        size_t at_ = (heap)->count - 1;                                                      \
        for (; at_ && is_before(rising_, (heap)->items[(at_ - 1) / 2]); at_ = (at_ - 1) / 2) \
            (heap)->items[at_] = (heap)->items[(at_ - 1) / 2];                               \
        (heap)->items[at_] = rising_;                                                        \
    } while (0)

#define heap_drop_first(heap, is_before)                                \
    do {                                                                \
        (heap)->count--;                                                \
        heap_replace(heap, 0, (heap)->items[(heap)->count], is_before); \
    } while (0)

// The item that would be the first without the first; NULL if there is none.
#define heap_second(heap, is_before) \
    ((heap)->count < 2 ? NULL        \
                       : &(heap)->items[1 + ((heap)->count > 2 && is_before((heap)->items[2], (heap)->items[1]))])
