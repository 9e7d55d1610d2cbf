// Makes a NOTE_VALUES of the arguments or the return value that follow a record.
#pragma once

#include "formats/uftrace/records.h"

struct uftrace_value_context {
    const struct uftrace_folder *folder;
    const struct uftrace_epoch *epoch;
    byte_vector *notes;
};

// `in` is at what follows the record of a call that has values, and moves to the next record. Returns the event's note.
uint32_t uftrace_take_values(struct uftrace_value_context context, function_id function, bool is_exit,
                             struct cursor *in);

// The same for values that only need copying. Zero, and nothing taken, for any others.
static inline uint32_t uftrace_copy_values(struct uftrace_value_context context, function_id function, bool is_exit,
                                           struct cursor *in)
{
    size_t size = context.folder->layouts.items[function]->plain_sizes[is_exit], done = 0;
    if (UNLIKELY(!size || cursor_left(in) < size + sizeof(uint64_t)))
        return 0;
    uint8_t *out = notes_reserve_short(context.notes, size + sizeof(uint64_t));
    for (uint64_t word; done < size; done += sizeof(word)) {
        memcpy(&word, in->at + done, sizeof(word));
        if (UNLIKELY(uftrace_may_be_code(context.folder, word)))
            return 0;
        memcpy(out + done, &word, sizeof(word));
    }
    in->at += done;
    return notes_commit_short(context.notes, NOTE_VALUES, size);
}
