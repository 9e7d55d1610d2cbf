// The part of calltrie inside the traced process.
//
// Any function here may run in a signal handler, in a vfork child, or with the program's locks held. So none calls into
// libc, allocates from the heap, takes a lock, or touches errno or a vector register.
#pragma once

#include "arch/machine.h"
#include "runtime/protocol.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...) \
    machine_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_SEQ_CST)

struct log {
    struct slot *slot;
    uint64_t end; // of the open span; zero if there is none
};

struct gate_state {
    uint64_t floor; // plain calls whose hook has a lower stack pointer are skipped
    int32_t levels;
};

enum { SAVED_GATES = 8 };

struct thread {
    struct slot *quick_slot;
    uint64_t quick_limit; // of the cursor; zero sends the quick hooks to the full ones
    uint32_t epoch;       // of the process image that the log belongs to
    int32_t untimed;      // how many of the innermost calls hold nothing that will be shown
    struct gate_state gate;

    struct log log;
    bool has_gate, is_logging;
    uint64_t fork, no_rseq_section;
    struct {
        int32_t parent_pid; // not zero while a child may be running on this thread's memory
        uint64_t stack;
        struct log log;
    } vfork;
    struct detour_frame detour; // that an unwinder was last given
    uint32_t cpu;               // that was last logged, plus one
    uint32_t saved_count;
    struct {
        uint64_t stack;
        struct gate_state gate;
    } saved[SAVED_GATES];
};

struct process {
    int64_t rseq_section; // the offset of rseq_cs from the thread pointer
    int32_t untimed_step;
    bool unwinds_with_libunwind;
    struct arena *arena;
    const char *session; // the environment entry that names the arena; NULL if a recorder attached
};

extern __thread struct thread thread __attribute__((tls_model("initial-exec")));
extern const struct thread fresh_thread;
extern struct process process;

static inline const struct site *site_of(uint64_t body)
{
    return (const struct site *)body - 1;
}

static inline uint64_t stack_of(const struct registers *registers)
{
    return (uint64_t)&registers->return_address;
}

// ---- plumbing.c ----

size_t string_length(const char *text);
bool string_starts_with(const char *text, const char *prefix);
void *copy_bytes(void *to, const void *from, size_t size);     // returns the end of the copy
void *map_memory(uint64_t hint, size_t size, int extra_flags); // NULL on failure
void *attach_segment(int id, int flags);                       // NULL on failure

// ---- memory.c ----

// How many of the bytes from `address` can be read without a fault, at most `size`, which is at most a page.
size_t readable_size(uint64_t address, size_t size);
// From now on, memory_will_change() hears of all that the program does to its mappings.
void memory_start_watching(struct address_range executable);
void memory_stop_watching(void);
void memory_will_change(uint64_t address, uint64_t size);

// ---- log.c ----

// False if there is no such arena, or it is of no use.
bool log_start(int arena_id);
// No thread may be within the runtime.
void log_end(void);
bool log_is_on(void);
void log_event(uint32_t code, uint64_t stack);
// `records` holds the data, at RECORD_DATA_OFFSET, and has room for its padding.
void log_with_data(struct record *records, size_t size, uint32_t code, uint64_t stack);
void log_mark(enum mark mark, uint64_t stack, const void *data, size_t size);
bool log_ask(enum mark question, const void *data, size_t size, union answer *out);
void log_before_fork(uint64_t stack, bool shares_memory);

// ---- gate.c ----

bool gate_skips(const struct site *site, uint64_t stack);
void gate_enter(const struct site *site, uint64_t stack);
void gate_exit(const struct site *site, uint64_t stack);
// For a call whose exit the gate will not see.
void gate_widen(const struct site *site);
// For control flow that the gate cannot follow: from here on it lets everything through.
void gate_open(void);
// Whether the gate is shut at this stack pointer, so that nothing there needs following.
bool gate_is_shut(uint64_t stack);

// ---- thunks.c ----

void thunks_start(void);
// Addresses of thunk code; zero for none.
uint64_t thunk_find(uint64_t return_address, uint64_t body);
uint64_t thunk_create(uint64_t return_address, uint64_t body, hook *exit_hook);
bool is_thunk(uint64_t address);
uint64_t thunk_return_address(uint64_t address);
uint64_t thunk_body(uint64_t address);

// ---- captures.c ----

void captures_log_entry(const struct site *site, const struct registers *registers, uint32_t code);
void captures_log_exit(const struct site *site, const struct registers *registers);

// ---- extras.c ----

// Before the entry or the exit is logged.
void extras_log(const struct site *site, const struct registers *registers, bool is_exit);
void extras_find_variables(const struct plan *plan, uint64_t bias);
// Those that the program does not handle itself.
void extras_catch_signals(void);
void extras_release_signals(void);

// ---- calls.c ----

enum manner {
    WRAP_SAFELY, // by a second frame, where the caller may read its return address
    WRAP_IN_PLACE,
    WRAP_NOT,
};

const struct quick_hooks *calls_quick_hooks(bool logs_values);
// Logs an entry. False if the call is about to come through its stub again, from a second frame.
bool calls_enter(struct registers *registers, enum manner manner);
// Has the call log its returns, though not its entry, unless it does already.
void calls_watch_returns(struct registers *registers);
void runtime_enter(struct registers *registers);
void runtime_exit(struct registers *registers);

// ---- roles.c, limits.c, environment.c ----

void roles_enter(struct registers *registers);
// As prlimit. False if the call is none of our business, or fails.
bool limits_change(int pid, int resource, const struct rlimit *wanted, struct rlimit *old);
// Takes calltrie's entries out, and returns the session's. NULL if there is none.
const char *environment_clean(char **environment);
typedef int exec_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
// Runs `exec` with calltrie's entries added to the environment among its arguments, if the new program can be traced.
int environment_exec(exec_function *exec, uint64_t arguments[5], int directory, const char *path,
                     size_t environment_index);

// ---- debugger.c ----

// A new entry names the last as its `next`.
const struct jit_entry *debugger_last_entry(void);
void debugger_announce(const struct jit_entry *entry);

// ---- modules.c, patch.c ----

// Patches the modules that are new. The caller holds the loader's lock, or is the only thread.
void modules_update(void);
// Whether the loader is in the middle of a change.
bool modules_are_changing(void);
// Puts the code back, if a recorder attached.
void modules_restore(void);
bool modules_have_frame_information(uint64_t return_address);
// Where the instruction at this address of a stub came from; zero if it is no such.
uint64_t modules_original_address(uint64_t address);
bool modules_hooked_function(uint64_t address, uint32_t *id);
// `area` is one that the same plan filled at the same bias, or zero. Returns the area, or zero on failure.
uint64_t patch_module(const struct plan *plan, const struct edit *edits, uint64_t bias, uint64_t area);
void patch_undo(const struct plan *plan, const struct edit *edits, uint64_t bias, uint64_t area);

#pragma GCC visibility pop
