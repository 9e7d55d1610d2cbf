// The tracker's shortcut for ordinary entries and exits. No branch in its loop depends on whether a record is an entry
// or an exit, or has data, since these are hard to predict.
#include "trace/tracker.h"

_Static_assert(RECORD_KIND_BITS == CALL_KIND_BITS && RECORD_ENTER == CALL_ENTER && RECORD_EXIT == CALL_EXIT,
               "a plain record's code is its event's");

// Inlined twice, since most spans have no data.
static inline __attribute__((always_inline)) void add_run(struct tracker *tracker, struct log_run *run, bool takes_data,
                                                          struct call_buffer *out)
{
    const struct record *record = run->at, *end = run->end;
    struct frame *top = vector_reserve(&tracker->frames, (size_t)(end - record) + 1) - 1;
    struct call_event *event = vector_reserve(&out->events, (size_t)(end - record));
    const struct trace_clock clock = *tracker->clock;
    const uint64_t code_limit = tracker->image->planner->traits.count << RECORD_KIND_BITS;
    const uintptr_t to_note = run->notes_end - (uintptr_t)end + RECORD_DATA_OFFSET;
    const uint8_t *notes = out->notes.items;
    uint64_t time = tracker->time;
    for (const struct record *next; record < end; record = next) {
        log_prefetch(record);
        uint64_t ticks, stack, code = record->code, is_entry = code & 1, data_mask = takes_data ? -(code >> 31) : 0;
        code &= takes_data ? ~RECORD_HAS_DATA : UINT32_MAX;
        memcpy(&ticks, record, sizeof(ticks));
        memcpy(&stack, (const char *)record + RECORD_STACK_OFFSET - 2, sizeof(stack));
        stack >>= 16;
        // An entry must lie below the top frame, and an exit exactly at it. A frame of any kind but the usual one,
        // which is zero, thus matches no exit.
        uint64_t distance = top->stack - top->kind - stack - is_entry;
        next = record + 1;
        uint32_t note = (uint32_t)((uintptr_t)record + to_note), size = 0;
        if (takes_data) {
            memcpy(&size, notes + note - sizeof(size), sizeof(size));
            next += (records_for(size) - 1) & data_mask;
            // After a cycle of tail calls, the result may be in the form of another function's.
            distance |= (call_function((uint32_t)code) ^ top->function) & data_mask;
        }
        if (UNLIKELY((code & RECORD_KIND_MASK) > RECORD_EXIT_UNTIMED || code >= code_limit ||
                     distance > (is_entry << 62) || (takes_data && next > end)))
            break;
        uint64_t own = trace_clock_time(&clock, ticks) & ((code >> 1 & 1) - 1); // zero if it is untimed
        time = MAX(own, time + is_entry);
        top[1] = (struct frame){stack, time, call_function((uint32_t)code), FRAME_WRAPPED};
        top += 2 * (ptrdiff_t)is_entry - 1;
        event->time = time;
        event->code = (uint32_t)(code & -is_entry);
        event++->note = note & (uint32_t)data_mask;
    }
    run->at = record;
    tracker->time = time;
    tracker->frames.count = (size_t)(top - tracker->frames.items) + 1;
    out->events.count = (size_t)(event - out->events.items);
}

// A record's data has the form of notes, so one copy serves for all of them.
static void copy_among_notes(struct log_run *run, struct call_buffer *out)
{
    vector_append(&out->notes, run->at, (size_t)(run->end - run->at) * RECORD_SIZE);
    run->notes_end = out->notes.count;
    vector_extend(&out->notes, out->notes.count + sizeof(uint32_t)); // where the last record's size would be
}

void tracker_add_plain(struct tracker *tracker, struct log_run *run, struct call_buffer *out)
{
    if (tracker->is_between_stacks || tracker->was_unwound || tracker->is_inheriting)
        return;
    if (!run->notes_end && (run->at->code & RECORD_HAS_DATA))
        copy_among_notes(run, out);
    if (run->notes_end)
        add_run(tracker, run, true, out);
    else
        add_run(tracker, run, false, out);
}
