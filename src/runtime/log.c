// A thread's log in the shared arena: taking a slot, changing spans, and waiting for the recorder.
#include "runtime/runtime.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <sys/stat.h>
#include <time.h>

enum { NO_EPOCH = UINT32_MAX, SLOT_WAIT_ROUNDS = 20 };

// The quick hooks read a cursor before they find that they have no room.
static struct slot no_slot;

#define FRESH_THREAD {.quick_slot = &no_slot, .epoch = NO_EPOCH}

__thread struct thread thread = FRESH_THREAD;
const struct thread fresh_thread = FRESH_THREAD;

_Static_assert(offsetof(struct thread, quick_slot) == THREAD_SLOT &&
                   offsetof(struct thread, quick_limit) == THREAD_LIMIT &&
                   offsetof(struct thread, epoch) == THREAD_EPOCH &&
                   offsetof(struct thread, untimed) == THREAD_UNTIMED &&
                   offsetof(struct thread, gate.floor) == THREAD_FLOOR &&
                   offsetof(struct thread, gate.levels) == THREAD_LEVELS &&
                   offsetof(struct process, rseq_section) == PROCESS_RSEQ_SECTION &&
                   offsetof(struct process, untimed_step) == PROCESS_UNTIMED_STEP,
               "the hooks know these places");

// Any kind of fork leaves this page zeroed in the child, which is how the hooks notice one.
__attribute__((visibility("hidden"))) union {
    _Alignas(MACHINE_PAGE_SIZE) uint32_t epoch;
    char page[MACHINE_PAGE_SIZE];
} image;

static struct arena no_arena = {.stopped = true, .outer_levels = GATE_OPEN};
struct process process = {.arena = &no_arena};

static bool has_logged;

bool log_is_on(void)
{
    struct arena *arena = process.arena;
    return !LOAD(arena->stopped) && !(LOAD(arena->recorder.__data.__lock) & FUTEX_OWNER_DIED);
}

bool log_start(int arena_id)
{
    struct arena *arena = attach_segment(arena_id, 0);
    if (!arena)
        return false;
    if (arena->magic != ARENA_MAGIC) {
        SYSCALL(shmdt, arena);
        return false;
    }
    SYSCALL(madvise, arena, arena_pool_block(arena->slot_count, arena->block_count), MADV_DONTDUMP);
    process.arena = arena;
    has_logged = false;
    // The hooks store to this place before they know whether the thread has restartable sequences.
    process.rseq_section = __rseq_size ? __rseq_offset + (int64_t)offsetof(struct rseq, rseq_cs)
                                       : (char *)&thread.no_rseq_section - (char *)__builtin_thread_pointer();
    process.untimed_step = process.arena->skips_exit_times;
    return SYSCALL(madvise, &image, sizeof(image), MADV_WIPEONFORK) == 0 && log_is_on();
}

void log_end(void)
{
    if (process.arena != &no_arena)
        SYSCALL(shmdt, process.arena);
    process.arena = &no_arena;
    image.epoch = 0;
}

// A fault's signal cannot be put off: blocking it would kill the program.
static uint64_t block_signals(void)
{
#define BIT(signal) (1UL << ((signal) - 1))
    uint64_t blocked = ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS));
    uint64_t before = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof(blocked));
    return before;
}

static void restore_signals(uint64_t before)
{
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof(before));
}

static void wake_recorder(void)
{
    ADD(process.arena->doorbell, 1);
    if (__atomic_exchange_n(&process.arena->recorder_sleeps, 0, __ATOMIC_SEQ_CST))
        SYSCALL(futex, &process.arena->doorbell, FUTEX_WAKE, 1);
}

// Returns now and then regardless, so that the caller notices a recorder that has died.
static void wait_while(uint32_t *word, uint32_t value)
{
    wake_recorder();
    SYSCALL(futex, word, FUTEX_WAIT, value, (&(struct timespec){.tv_nsec = 50000000}));
}

// The lowest free one, since that is the likeliest to be in a cache. -1 if there is none.
static int take_bit(uint64_t *bits, uint32_t count)
{
    for (uint32_t word = 0; word < count / 64; word++)
        for (uint64_t taken = LOAD(bits[word]); ~taken;) {
            uint64_t bit = ~taken & (taken + 1);
            taken = __atomic_fetch_or(&bits[word], bit, __ATOMIC_ACQ_REL);
            if (!(taken & bit))
                return (int)word * 64 + __builtin_ctzl(bit);
        }
    return -1;
}

static bool in_other_pid_namespace(void)
{
    struct stat status;
    status.st_ino = process.arena->pid_namespace;
    SYSCALL(stat, "/proc/self/ns/pid", &status);
    return status.st_ino != process.arena->pid_namespace;
}

// NULL if no slot comes free, and then the thread goes untraced.
static struct slot *take_slot(uint32_t process_id, uint64_t fork)
{
    struct arena *arena = process.arena;
    int index = take_bit(arena->slots_taken, arena->slot_count);
    // Slots of threads that have ended come back at the recorder's next sweep.
    for (unsigned round = 0; index < 0 && round < SLOT_WAIT_ROUNDS && !LOAD(arena->threads_refused); round++) {
        wait_while(&(uint32_t){0}, 0);
        index = take_bit(arena->slots_taken, arena->slot_count);
    }
    if (index < 0) {
        ADD(arena->threads_refused, 1);
        return NULL;
    }
    struct slot *slot = &arena->slots[index];
    slot->arena_address = (uint64_t)arena;
    slot->process = process_id;
    slot->fork = fork;
    slot->pid = (int32_t)SYSCALL(getpid);
    slot->tid = (int32_t)SYSCALL(gettid);
    slot->parent_pid = (int32_t)SYSCALL(getppid);
    slot->is_new_image = !has_logged;
    slot->is_foreign = in_other_pid_namespace();
    SYSCALL(prctl, PR_GET_NAME, slot->name);
    has_logged = true;
    STORE(slot->birth, ADD(arena->serial, 1));
    ADD(arena->arrivals, 1);
    return slot;
}

static struct log *own_log(uint64_t stack)
{
    uint32_t epoch = 0;
    if (!LOAD(image.epoch))
        __atomic_compare_exchange_n(&image.epoch, &epoch, (uint32_t)ADD(process.arena->serial, 1), false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    epoch = LOAD(image.epoch);
    if (thread.epoch != epoch) {
        thread.log = (struct log){.slot = take_slot(epoch, thread.fork)};
        thread.epoch = epoch;
        thread.vfork.parent_pid = 0;
    }
    if (!thread.vfork.parent_pid)
        return &thread.log;
    if (SYSCALL(getpid) != thread.vfork.parent_pid) {
        if (!thread.vfork.log.slot)
            thread.vfork.log.slot = take_slot((uint32_t)ADD(process.arena->serial, 1), thread.fork);
        return &thread.vfork.log;
    }
    // Otherwise this may be a signal handler ahead of the system call.
    if (thread.vfork.log.slot || stack >= thread.vfork.stack)
        thread.vfork.parent_pid = 0;
    return &thread.log;
}

// False if the thread has to wait for the recorder first.
static bool open_span(struct log *log)
{
    struct arena *arena = process.arena;
    struct slot *slot = log->slot;
    if (log->end) {
        slot->spans[slot->closed % SPAN_LIMIT].end = (uint32_t)(slot->cursor - (uint64_t)arena);
        STORE(slot->closed, slot->opened);
        log->end = 0;
    }
    uint32_t queued = slot->opened - LOAD(slot->consumed);
    if (queued >= SPANS_BEFORE_WAKING)
        wake_recorder();
    // A short thread gets by with its first block, and leaves the pool to the others.
    int block = slot->opened && queued < SPAN_LIMIT ? take_bit(arena->blocks_taken, arena->block_count) : -1;
    if (block < 0 && queued)
        return false;
    size_t start = block < 0 ? arena_first_block(arena->slot_count, (size_t)(slot - arena->slots))
                             : arena_pool_block(arena->slot_count, (size_t)block);
    slot->spans[slot->opened % SPAN_LIMIT].start = (uint32_t)start;
    STORE(slot->cursor, (uint64_t)arena + start);
    STORE(slot->opened, slot->opened + 1);
    log->end = slot->cursor + (block < 0 ? FIRST_BLOCK_SIZE : BLOCK_SIZE);
    return true;
}

static uint64_t read_clock(void)
{
    if (process.arena->uses_cycle_counter)
        return machine_cycles();
    struct timespec now = {0};
    SYSCALL(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool may_use_quick_hooks(void)
{
    const struct rseq *rseq = (const struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    return __rseq_size && (int32_t)rseq->cpu_id >= 0 && process.arena->uses_cycle_counter && !thread.vfork.parent_pid;
}

static bool append(struct log *log, struct record *records, size_t count)
{
    if (log->slot->cursor + count * RECORD_SIZE + QUICK_RECORDS_LIMIT > log->end && !open_span(log))
        return false;
    records->clock = read_clock() & RECORD_FIELD_MASK;
    STORE(log->slot->cursor, (uint64_t)copy_bytes((void *)log->slot->cursor, records, count * RECORD_SIZE));
    if (may_use_quick_hooks()) {
        thread.quick_slot = log->slot;
        STORE(thread.quick_limit, log->end - QUICK_RECORDS_LIMIT);
    }
    return true;
}

// Returns the slot that took the records, or NULL if none did.
static struct slot *append_with_signals_blocked(struct record *records, size_t count)
{
    // Only a fault's handler gets here while the thread is logging.
    while (!thread.is_logging) {
        STORE(thread.quick_limit, 0);
        if (!log_is_on() || (thread.epoch == image.epoch && !thread.log.slot)) {
            thread.gate.floor = UINT64_MAX;
            break;
        }
        uint64_t signals = block_signals();
        STORE(thread.is_logging, true);
        STORE(thread.quick_limit, 0);
        struct log *log = own_log(records->stack);
        struct slot *slot = log->slot;
        uint32_t consumed = slot ? LOAD(slot->consumed) : 0;
        bool done = !slot || append(log, records, count);
        STORE(thread.is_logging, false);
        restore_signals(signals);
        if (done)
            return slot;
        __atomic_store_n(&slot->waiting, 1, __ATOMIC_SEQ_CST);
        wait_while(&slot->consumed, consumed);
    }
    return NULL;
}

static void append_records(struct record *records, size_t count)
{
    if (!hook_append(records, count * RECORD_SIZE))
        append_with_signals_blocked(records, count);
}

// As two whole words, since that is how it is read at once. A word that was stored in parts is slow to read.
static void fill_record(struct record *record, uint32_t code, uint64_t stack)
{
    __builtin_memcpy(record, &(uint64_t){stack << 48}, sizeof(uint64_t));
    __builtin_memcpy((char *)record + sizeof(uint64_t), &(uint64_t){(uint32_t)(stack >> 16) | (uint64_t)code << 32},
                     sizeof(uint64_t));
}

void log_event(uint32_t code, uint64_t stack)
{
    struct record record;
    fill_record(&record, code, stack);
    append_records(&record, 1);
}

static size_t frame_data(struct record *records, size_t size, uint32_t code, uint64_t stack)
{
    fill_record(records, size ? code | RECORD_HAS_DATA : code, stack);
    __builtin_memcpy(records + 1, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    return size ? records_for(size) : 1;
}

void log_with_data(struct record *records, size_t size, uint32_t code, uint64_t stack)
{
    append_records(records, frame_data(records, size, code, stack));
}

void log_mark(enum mark mark, uint64_t stack, const void *data, size_t size)
{
    struct record records[records_for(size)];
    copy_bytes((char *)records + RECORD_DATA_OFFSET, data, size);
    log_with_data(records, size, record_code(RECORD_MARK, mark), stack);
}

bool log_ask(enum mark question, const void *data, size_t size, union answer *out)
{
    struct record records[records_for(size)];
    copy_bytes((char *)records + RECORD_DATA_OFFSET, data, size);
    uint64_t signals = block_signals();
    struct slot *slot =
        append_with_signals_blocked(records, frame_data(records, size, record_code(RECORD_MARK, question), 0));
    bool answered = false;
    while (slot && !(answered = __atomic_exchange_n(&slot->is_answered, 0, __ATOMIC_ACQ_REL)) && log_is_on())
        wait_while(&slot->is_answered, 0);
    if (answered)
        copy_bytes(out, &slot->answer, sizeof(*out));
    restore_signals(signals);
    return answered;
}

void log_before_fork(uint64_t stack, bool shares_memory)
{
    uint64_t fork = ADD(process.arena->serial, 1);
    log_mark(MARK_FORK, stack, &fork, sizeof(fork));
    thread.fork = fork;
    if (shares_memory && !thread.vfork.parent_pid) {
        thread.vfork.stack = stack;
        thread.vfork.log = (struct log){0};
        STORE(thread.vfork.parent_pid, (int32_t)SYSCALL(getpid));
        STORE(thread.quick_limit, 0);
    }
}
