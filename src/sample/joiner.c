#include "sample/joiner.h"

#include "base/clock.h"
#include "base/running.h"
#include "base/tracee.h"

enum {
    READING_COUNT = 4, // a sample is walked up to two rounds after it was taken
    ANCHOR_COUNT = 8,
    FIRST_PATIENCE = 8, // readings that must agree
    DOUBT_LIMIT = 5,
    READING_LIMIT = 8 << 20,
    THREAD_LIMIT = 256,
    IDLE_TIME = 500000000,
    MARGIN = 16 << 10, // the next samples may be cut lower down
};

struct reading {
    uint64_t time, number, start;
    byte_vector bytes;
};

struct watched_thread {
    int32_t pid, tid;
    uint64_t last_cut;
    uint64_t lowest;               // of the addresses that walks have needed
    uint64_t area_start, area_end; // the mapping that holds the stack
    uint64_t reading_count, last_judged;
    unsigned agreements, doubt;
    struct reading readings[READING_COUNT];
};

static void forget(struct watched_thread *thread)
{
    for (size_t i = 0; i < READING_COUNT; i++)
        vector_fini(&thread->readings[i].bytes);
}

static void find_area(struct watched_thread *thread)
{
    SCOPED(running_maps) struct running_maps maps = running_maps_of(thread->pid);
    thread->area_start = thread->area_end = 0;
    for (struct running_mapping mapping; running_maps_next(&maps, &mapping);) {
        if (thread->lowest - mapping.start < mapping.size) {
            thread->area_start = mapping.start;
            thread->area_end = mapping.start + mapping.size;
        }
    }
}

static void read_thread(struct watched_thread *thread)
{
    if (thread->lowest < thread->area_start || thread->lowest >= thread->area_end)
        find_area(thread);
    struct reading *reading = &thread->readings[thread->reading_count % READING_COUNT];
    reading->number = ++thread->reading_count;
    reading->start = MAX(thread->area_start, thread->lowest - MARGIN);
    reading->bytes.count = 0;
    size_t size = thread->area_end ? MIN(thread->area_end - reading->start, READING_LIMIT) : 0;
    uint8_t *bytes = vector_reserve(&reading->bytes, size);
    reading->bytes.count = tracee_read(thread->tid, reading->start, bytes, size);
    reading->time = monotonic_now();
}

bool joiner_look(struct joiner *joiner)
{
    uint64_t now = monotonic_now();
    for (size_t i = joiner->threads.count; i--;) {
        struct watched_thread *thread = &joiner->threads.items[i];
        if (thread->last_cut + IDLE_TIME > now) {
            read_thread(thread);
        } else {
            forget(thread);
            *thread = joiner->threads.items[--joiner->threads.count];
        }
    }
    return joiner->threads.count;
}

static struct watched_thread *watch(struct joiner *joiner, const struct cut_stack *cut, uint64_t needed)
{
    struct watched_thread *found = NULL;
    vector_each (thread, &joiner->threads)
        found = thread->tid == cut->tid ? thread : found;
    if (!found && joiner->threads.count == THREAD_LIMIT)
        return NULL;
    if (!found)
        found = vector_push(&joiner->threads, (struct watched_thread){.pid = cut->pid, .tid = cut->tid});
    bool is_same_stack = needed >= found->lowest && needed < found->area_end;
    found->lowest = is_same_stack ? found->lowest : needed;
    found->last_cut = cut->time;
    return found;
}

static struct stack_copy copy_of(const struct reading *reading)
{
    return (struct stack_copy){reading->start, reading->bytes.items, reading->bytes.count};
}

// Whether the reading holds those of the result's return addresses, each in its place.
static bool holds(const struct reading *reading, const struct unwind_result *result, size_t first, size_t end)
{
    struct stack_copy stack = copy_of(reading);
    for (size_t i = first; i < end; i++) {
        uint64_t word = 0;
        bool is_there = stack_copy_read(&stack, result->slots.items[i], &word);
        // Without arm64's signature, and with the byte that a signal adds.
        if (result->slots.items[i] && (!is_there || (result->callers.items[i] - word) << 16 >> 16 > 1))
            return false;
    }
    return true;
}

// Each pair of readings is one piece of evidence, however many samples lie between them.
static bool judge(struct watched_thread *thread, const struct reading *after, bool agrees)
{
    bool is_new = after->number != thread->last_judged;
    thread->last_judged = after->number;
    if (!agrees) {
        thread->doubt += is_new && thread->doubt < DOUBT_LIMIT;
        thread->agreements = 0;
        return false;
    }
    thread->agreements += is_new;
    if (thread->doubt && thread->agreements > 2U * FIRST_PATIENCE << thread->doubt)
        thread->doubt--;
    return thread->agreements >= (unsigned)FIRST_PATIENCE << thread->doubt;
}

// The outermost frames of the sample's own that tie it to a reading. Returns the first of them.
static size_t find_anchors(const struct unwind_result *result)
{
    size_t count = result->slots.count, first = count - 1;
    while (first > 1 && count - first < ANCHOR_COUNT && result->slots.items[first - 1] &&
           result->slots.items[count - 1] - result->slots.items[first - 1] < MARGIN)
        first--;
    return first;
}

bool joiner_complete(struct joiner *joiner, struct unwinder *unwinder, const struct cut_stack *cut,
                     struct unwind_result *result)
{
    size_t count = result->callers.count, anchor = find_anchors(result);
    // The kernel's copy also ends at a page that was never touched. Reading the stack maps such pages, so that helps
    // later samples even where this one has nothing to tie it to a reading.
    uint64_t lowest = result->slots.items[anchor];
    struct watched_thread *thread = watch(joiner, cut, lowest ? lowest : unwind_stack_pointer(unwinder, &cut->state));
    const struct reading *before = NULL, *after = NULL;
    for (size_t i = 0; thread && lowest && i < READING_COUNT; i++) {
        const struct reading *one = &thread->readings[i], *next = &thread->readings[(i + 1) % READING_COUNT];
        if (one->number && one->time <= cut->time && next->time > cut->time) {
            before = one;
            after = next;
        }
    }
    if (!before || !holds(before, result, anchor, count) || !holds(after, result, anchor, count))
        return false;
    struct stack_copy stack = copy_of(after);
    struct unwind_state state = cut->state;
    bool is_whole = unwind(unwinder, cut->space, &stack, &state, result) == UNWIND_WHOLE;
    if (is_whole && judge(thread, after, holds(before, result, count, result->callers.count)))
        return true;
    result->callers.count = result->slots.count = count;
    return false;
}

void joiner_fini(struct joiner *joiner)
{
    vector_each (thread, &joiner->threads)
        forget(thread);
    vector_fini(&joiner->threads);
}
