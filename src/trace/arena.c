#include "trace/arena.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

struct error *arena_init(struct arena_owner *arena)
{
    // The program's own limit on address space has to hold the arena too.
    struct rlimit limit;
    bool is_tight = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < 1UL << 30;
    *arena =
        (struct arena_owner){.slot_count = is_tight ? 1024 : SLOT_LIMIT, .block_count = is_tight ? 64 : BLOCK_LIMIT};
    arena->size = arena_pool_block(arena->slot_count, arena->block_count);
    TRY(segment_init(&arena->segment, arena->size));
    struct arena *shared = arena->shared = arena->segment.bytes;
    shared->magic = ARENA_MAGIC;
    shared->slot_count = arena->slot_count;
    shared->block_count = arena->block_count;
    struct stat status = {0};
    stat("/proc/self/ns/pid", &status);
    shared->pid_namespace = status.st_ino;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->recorder, &attributes);
    pthread_mutex_lock(&shared->recorder);
    return NULL;
}

void arena_fini(struct arena_owner *arena)
{
    if (arena->shared) {
        __atomic_store_n(&arena->shared->stopped, true, __ATOMIC_RELEASE);
        pthread_mutex_unlock(&arena->shared->recorder);
    }
    segment_fini(&arena->segment);
}

static int compare_births(const void *left, const void *right)
{
    return COMPARE((*(struct slot *const *)left)->birth, (*(struct slot *const *)right)->birth);
}

static void take_fresh_slots(struct arena_owner *arena, slot_vector *out)
{
    for (size_t word = 0; word < arena->slot_count / 64; word++)
        for (uint64_t fresh = LOAD(arena->shared->slots_taken[word]) & ~arena->known[word]; fresh; fresh &= fresh - 1) {
            struct slot *slot = &arena->shared->slots[word * 64 + (size_t)__builtin_ctzl(fresh)];
            if (!LOAD(slot->birth))
                continue;
            arena->known[word] |= fresh & -fresh;
            vector_push(out, slot);
        }
}

// A search during which threads arrive may find a child and have passed its parent, so it is made again.
void arena_take_arrivals(struct arena_owner *arena, slot_vector *out)
{
    for (size_t searches = 0; searches <= arena->slot_count && arena->arrivals != LOAD(arena->shared->arrivals);
         searches++) {
        arena->arrivals = LOAD(arena->shared->arrivals);
        take_fresh_slots(arena, out);
    }
    vector_sort(out, compare_births);
}

static void clear_bit(uint64_t *bits, size_t index)
{
    __atomic_fetch_and(&bits[index / 64], ~(1UL << index % 64), __ATOMIC_RELEASE);
}

static void free_span(struct arena_owner *arena, struct log_reader *log)
{
    size_t block =
        (log->slot->spans[log->consumed % SPAN_LIMIT].start - arena_pool_block(arena->slot_count, 0)) / BLOCK_SIZE;
    if (block < arena->block_count)
        clear_bit(arena->shared->blocks_taken, block);
    log->offset = 0;
    __atomic_store_n(&log->slot->consumed, ++log->consumed, __ATOMIC_SEQ_CST);
}

void arena_free_slot(struct arena_owner *arena, struct log_reader *log)
{
    for (int i = 0; i < SPAN_LIMIT && log->consumed != log->slot->opened; i++)
        free_span(arena, log);
    size_t index = (size_t)(log->slot - arena->shared->slots);
    memset(log->slot, 0, sizeof(*log->slot));
    clear_bit(arena->known, index);
    clear_bit(arena->shared->slots_taken, index);
}

bool arena_peek(struct arena_owner *arena, struct log_reader *log, const struct record **start,
                const struct record **end)
{
    struct slot *slot = log->slot;
    for (int i = 0; i < SPAN_LIMIT && log->consumed != LOAD(slot->opened); i++) {
        // The cursor is in this span only if the span is still open after the cursor was read.
        uint64_t last = LOAD(slot->cursor) - slot->arena_address;
        bool is_closed = LOAD(slot->closed) != log->consumed;
        uint64_t first = slot->spans[log->consumed % SPAN_LIMIT].start;
        last = is_closed ? slot->spans[log->consumed % SPAN_LIMIT].end : last;
        if (first + log->offset + RECORD_SIZE <= last && last - first <= BLOCK_SIZE && last <= arena->size) {
            *start = (const struct record *)((const char *)arena->shared + first + log->offset);
            *end = *start + (last - first - log->offset) / RECORD_SIZE;
            return true;
        }
        if (!is_closed)
            break;
        free_span(arena, log);
    }
    return false;
}

bool arena_is_behind(const struct log_reader *log)
{
    return LOAD(log->slot->waiting) || LOAD(log->slot->opened) - log->consumed > SPAN_LIMIT / 2;
}

void arena_wake_writer(struct slot *slot)
{
    if (LOAD(slot->waiting) && __atomic_exchange_n(&slot->waiting, 0, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &slot->consumed, FUTEX_WAKE, 1);
}

void arena_answer(struct slot *slot, const union answer *answer)
{
    slot->answer = *answer;
    __atomic_store_n(&slot->is_answered, true, __ATOMIC_RELEASE);
    syscall(SYS_futex, &slot->is_answered, FUTEX_WAKE, 1);
}

void arena_sleep(struct arena_owner *arena, uint32_t doorbell, long nanoseconds)
{
    __atomic_store_n(&arena->shared->recorder_sleeps, true, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &arena->shared->doorbell, FUTEX_WAIT, doorbell, &(struct timespec){.tv_nsec = nanoseconds});
    __atomic_store_n(&arena->shared->recorder_sleeps, false, __ATOMIC_RELAXED);
}
