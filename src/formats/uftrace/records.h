// The file of a task: records of 16 bytes, some of which have values or an event's data after them.
#pragma once

#include "formats/uftrace/folder.h"

// A record's word has, from the lowest bit: the kind in 2, whether values follow in 1, a mark in 3, the depth in 10,
// and the address.
enum { UFTRACE_ENTRY, UFTRACE_EXIT, UFTRACE_LOST, UFTRACE_EVENT };
enum { UFTRACE_KIND_MASK = 3, UFTRACE_HAS_VALUES = 4, UFTRACE_MARK_MASK = 7 << 3, UFTRACE_MARK = 5 << 3 };
enum { UFTRACE_DEPTH_SHIFT = 6, UFTRACE_DEPTH_MASK = 1023, UFTRACE_ADDRESS_SHIFT = 16 };

// With what follows it. uftrace keeps no more than 1 kB of values.
enum { UFTRACE_RECORD_LIMIT = 4 << 10 };

// An entry or an exit.
static inline bool uftrace_is_call(uint64_t word)
{
    return (word & (UFTRACE_MARK_MASK | UFTRACE_LOST)) == UFTRACE_MARK;
}

static inline size_t uftrace_stated_depth(uint64_t word)
{
    return word >> UFTRACE_DEPTH_SHIFT & UFTRACE_DEPTH_MASK;
}

// ---- What follows a record ----

// The layouts of its values.
struct uftrace_list {
    const struct uftrace_layout *at, *end;
};

static inline struct uftrace_list uftrace_layouts_of(const struct uftrace_layouts *layouts, bool is_exit)
{
    const struct uftrace_layout *all = layouts->values.items;
    return is_exit ? (struct uftrace_list){all + layouts->argument_count, all + layouts->values.count}
                   : (struct uftrace_list){all, all + layouts->argument_count};
}

// Each value fills a multiple of four bytes. A string is two bytes for its length, and that many.
static inline struct cursor uftrace_take_value(struct cursor *in, const struct uftrace_layout *layout)
{
    bool is_string = value_is_string(&layout->type);
    size_t size = UNLIKELY(is_string) ? cursor_unsigned(in, 2) : layout->stored_size;
    struct cursor stored = cursor_take(in, size);
    cursor_take(in, -(size + (is_string ? 2 : 0)) % 4);
    return stored;
}

// Zero unless the value is a pointer that may be to a function; else its key in an epoch's map.
static inline uint64_t uftrace_pointee(const struct uftrace_folder *folder, const struct uftrace_layout *layout,
                                       struct cursor stored)
{
    uint64_t address = layout->type.format == VALUE_POINTER ? cursor_u64(&stored) : 0;
    return UNLIKELY(uftrace_may_be_code(folder, address)) && address && address < UFTRACE_POINTEE
               ? address | UFTRACE_POINTEE
               : 0;
}

// Steps over the data of a record that is no call.
static inline void uftrace_skip_data(struct cursor *in, uint64_t word)
{
    if ((word & (UFTRACE_KIND_MASK | UFTRACE_HAS_VALUES)) == (UFTRACE_EVENT | UFTRACE_HAS_VALUES))
        cursor_take(in, cursor_unsigned(in, 2));
}

// Steps to the record after the one at `start`.
static inline void uftrace_skip_padding(struct cursor *in, const uint8_t *start)
{
    cursor_take(in, -(size_t)(in->at - start) % sizeof(uint64_t));
}

// ---- Reading it ----

// All zeroes is of no task.
struct uftrace_file {
    char *path;
    uint32_t task;
    struct file_window window;
};

// Turns to a task's file, up to `end`.
void uftrace_file_choose(struct uftrace_file *file, const struct uftrace_folder *folder, uint32_t task, uint64_t end);
// The bytes from `offset` on: enough for any record, unless the end comes first.
MUST_CHECK struct error *uftrace_file_at(struct uftrace_file *file, uint64_t offset, struct cursor *out);
void uftrace_file_fini(struct uftrace_file *file);
SCOPE_FINISHES(uftrace_file)
