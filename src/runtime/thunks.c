// Return thunks: one for each pair of return address and function. A thunk holds no state of any call, so it means the
// same on every stack and thread, and no jump or stack switch can put it out of step. None is ever freed.
#include "runtime/runtime.h"

#include <sys/mman.h>
#include <unwind.h>

struct thunk {
    uint64_t return_address, body;
    hook *exit_hook;
    uint32_t code;
    uint32_t link; // the offset of the next in its bucket, and in the low bit what hooks.S adds to the CFA
};

_Static_assert(sizeof(struct thunk) == THUNK_SIZE && offsetof(struct thunk, return_address) == THUNK_RETURN_ADDRESS &&
                   offsetof(struct thunk, body) == THUNK_BODY && offsetof(struct thunk, exit_hook) == THUNK_EXIT_HOOK &&
                   offsetof(struct thunk, code) == THUNK_CODE && offsetof(struct thunk, link) == THUNK_LINK,
               "the hooks know these places");

enum { BATCH_SIZE = 4 * MACHINE_PAGE_SIZE };

// Offsets into the region. The thunk at offset zero stays empty.
__attribute__((visibility("hidden"))) uint32_t thunk_buckets[THUNK_BUCKETS];
static uint32_t last_offset;
static bool batch_is_ready[THUNK_REGION_SIZE / BATCH_SIZE];

static struct thunk *data_at(uint64_t offset)
{
    return (struct thunk *)(thunk_region + THUNK_REGION_SIZE + (offset & -THUNK_SIZE));
}

// Neighbouring call sites get neighbouring buckets, which keeps the table's pages and cache lines few.
static uint32_t *bucket_of(uint64_t return_address, uint64_t body)
{
    return &thunk_buckets[(return_address + body) / sizeof(uint32_t) % THUNK_BUCKETS];
}

bool is_thunk(uint64_t address)
{
    return address - (uint64_t)thunk_region < THUNK_REGION_SIZE;
}

uint64_t thunk_return_address(uint64_t address)
{
    return data_at(address - (uint64_t)thunk_region)->return_address;
}

uint64_t thunk_body(uint64_t address)
{
    return data_at(address - (uint64_t)thunk_region)->body;
}

uint64_t thunk_find(uint64_t return_address, uint64_t body)
{
    for (uint32_t offset = LOAD(*bucket_of(return_address, body)); offset; offset = data_at(offset)->link & -THUNK_SIZE)
        if (data_at(offset)->return_address == return_address && data_at(offset)->body == body)
            return (uint64_t)thunk_region + offset;
    return 0;
}

// What is not writable does not count against the program's limit on data.
void thunks_start(void)
{
    SYSCALL(mprotect, thunk_region, sizeof(thunk_region), PROT_READ);
}

// The code is made elsewhere and moved in: no page is ever both writable and executable, and threads that race to make
// the same batch do no harm.
static bool make_batch(uint32_t batch)
{
    uint8_t *code = map_memory(0, BATCH_SIZE, MAP_POPULATE);
    if (!code)
        return false;
    for (size_t at = 0; at < BATCH_SIZE; at += THUNK_SIZE)
        copy_bytes(code + at, thunk_template, THUNK_SIZE);
    if (SYSCALL(mprotect, data_at((uint64_t)batch * BATCH_SIZE), BATCH_SIZE, PROT_READ | PROT_WRITE) < 0 ||
        SYSCALL(mprotect, code, BATCH_SIZE, PROT_READ | PROT_EXEC) < 0 ||
        SYSCALL(mremap, code, BATCH_SIZE, BATCH_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
                thunk_region + (size_t)batch * BATCH_SIZE) < 0) {
        SYSCALL(munmap, code, BATCH_SIZE);
        return false;
    }
    STORE(batch_is_ready[batch], true);
    return true;
}

uint64_t thunk_create(uint64_t return_address, uint64_t body, hook *exit_hook)
{
    if (LOAD(last_offset) >= THUNK_REGION_SIZE)
        return 0;
    uint32_t offset = ADD(last_offset, THUNK_SIZE);
    uint32_t batch = offset / BATCH_SIZE;
    if (offset >= THUNK_REGION_SIZE || (!LOAD(batch_is_ready[batch]) && !make_batch(batch)))
        return 0;
    struct thunk *thunk = data_at(offset);
    *thunk = (struct thunk){return_address, body, exit_hook, site_of(body)->code, 0};
    uint32_t *bucket = bucket_of(return_address, body);
    uint32_t next = LOAD(*bucket);
    do
        thunk->link = next | !process.unwinds_with_libunwind;
    while (!__atomic_compare_exchange_n(bucket, &next, offset, true, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE));
    return (uint64_t)thunk_region + offset;
}

// An unwinder calls this for each thunk that an exception or a thread's end passes, whatever the language.
_Unwind_Reason_Code runtime_personality(int version, _Unwind_Action actions);
_Unwind_Reason_Code runtime_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE) {
        gate_open();
        log_mark(MARK_UNWIND, (uint64_t)__builtin_return_address(0), NULL, 0);
    }
    return _URC_CONTINUE_UNWIND;
}
