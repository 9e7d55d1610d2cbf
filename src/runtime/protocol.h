// What the runtime, inside the traced process, and the recorder agree on. Both come from one build, so none of this is
// a stable format. The numbers that assembly uses are macros.
#pragma once

// A record's code is its kind in the low bits, and above them a function id, a mark or a size.
#define RECORD_KIND_BITS 4
#define RECORD_KIND_MASK ((1 << RECORD_KIND_BITS) - 1)
#define RECORD_EXIT 0
#define RECORD_ENTER 1
#define RECORD_EXIT_UNTIMED 2 // of a call that the filter is sure to drop
#define RECORD_TAIL 3         // entered by a jump: it ends with the call that has the same stack pointer
#define RECORD_OPEN 4         // entered, and no exit will follow
#define RECORD_HOOK_ENTER 5   // -finstrument-functions
#define RECORD_HOOK_EXIT 6
#define RECORD_MARK 7
// In the code of a record that is followed by a 32-bit size and that many bytes, padded to whole records.
#define RECORD_HAS_DATA 0x80000000
// The data of an entry or an exit is the note of its values as the file has it, unless the code has this.
#define RECORD_NEEDS_WORK 0x40000000

#define RECORD_SIZE 16
#define RECORD_STACK_OFFSET 6
#define RECORD_CODE_OFFSET 12
#define RECORD_FIELD_MASK 0xffffffffffff
#define RECORD_DATA_OFFSET 20
#define RECORD_VALUES_OFFSET 22 // after the note's tag and size
#define QUICK_RECORDS_LIMIT 80  // the most bytes that a quick hook writes

// What to log at an exit. Calls that end together share it, so it is a register and not any one function's value.
// The values are the register's eight bytes, these parts as a byte, and then the string or the long double. A note that
// is ready takes in only the result's own bytes, and the rest lies in the padding.
#define RESULT_INTEGER 1
#define RESULT_VECTOR 2
#define RESULT_EXTENDED 4
#define RESULT_STRING 8
#define RESULT_STD_STRING 16
#define RESULT_SIZE 9

// The hooks' view of struct site and struct packing.
#define SITE_CODE_BEFORE_BODY 4
#define SITE_PARTS_BEFORE_BODY 6
#define PACKING_BEFORE_BODY 40
#define PACKING_ARGUMENTS 0
#define PACKING_RESULT 6
#define PACKING_EXIT_CODE 12
#define PACKING_OFFSETS 16
#define PACKING_STEP 22

#ifndef __ASSEMBLER__

#include <linux/futex.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SESSION_VARIABLE "CALLTRIE_SESSION=" // the arena's System V id follows
#define PRELOAD_VARIABLE "LD_PRELOAD="
#define ARENA_MAGIC 0x32616e6572617463U

// ---- The log ----

struct __attribute__((packed)) record {
    uint64_t clock : 48;
    uint64_t stack : 48; // where the call's return address is
    uint32_t code;
};
_Static_assert(sizeof(struct record) == RECORD_SIZE && offsetof(struct record, code) == RECORD_CODE_OFFSET, "layout");

static inline uint32_t record_code(uint32_t kind, uint32_t value)
{
    return value << RECORD_KIND_BITS | kind;
}

// How many a record takes up together with its data.
static inline size_t records_for(size_t data_size)
{
    return (RECORD_DATA_OFFSET + data_size + RECORD_SIZE - 1) / RECORD_SIZE;
}

enum mark {
    MARK_TIME,         // only says that the thread was alive
    MARK_UNWIND,       // an unwinder passed the innermost thunk; in place of a stack pointer, where the unwinder is
    MARK_JUMP,         // longjmp, to the record's stack pointer
    MARK_UNWRAP,       // the calls at this stack pointer will log no exit
    MARK_SWITCH,       // about to change to another context
    MARK_STACK,        // data: struct address_range of a new context's stack
    MARK_SIGNAL_STACK, // data: struct address_range
    MARK_FORK,         // data: the uint64_t that the child's slot will have as `fork`
    MARK_NAME,         // data: the thread's new name
    MARK_EXEC_FAILED,  // data: the pid, as an int32_t
    MARK_MODULE,       // data: struct module_place, for each new module before the first MARK_ASK_PLAN
    MARK_ASK_PLAN,     // data: struct module_place
    MARK_SIGNAL,       // data: the uint32_t number of a signal that the arena lists
    MARK_CPU,          // data: the uint32_t number of the processor that the thread has moved to
    MARK_VARIABLE,     // data: struct variable_change
    MARK_ASK_READ,     // data: struct read_question
    MARK_ASK_UNWIND,   // data: struct unwind_question
    MARK_ASK_EXEC,     // data: struct exec_question, up to the end of its path
};

struct address_range {
    uint64_t start, size;
};

struct exec_question {
    int32_t pid, directory;
    char path[1024]; // from `directory`, as for execveat
};

struct variable_change {
    uint64_t index;
    int64_t value;
};

// These two come just before the entry or exit that they are about.
struct read_question {
    uint64_t stack;
    uint32_t extras, is_exit;
};

struct unwind_question {
    uint64_t stack, frame_pointer;
    uint64_t thunks; // the region's address
};

struct module_place {
    uint64_t bias, dynamic;
    uint64_t is_executable;
};

enum { CODE_PART_LIMIT = 4, VARIABLE_LIMIT = 8 };

// How to patch one module, in the addresses of its file. The segment holds the edits, the uint32_t offsets of the
// area's 32-bit distances into the module, the uint32_t offsets of its 64-bit offsets within itself, and the area.
struct plan {
    int32_t segment;              // a System V id, or -1 where there is nothing to patch
    bool lacks_frame_information; // as a whole, so that code without it is still ordinary code
    bool unwinds_with_libunwind;  // of the executable: libunwind8 throws its exceptions, or libgcc is not there
    bool watches_memory;          // of libc: all that can take memory away gets a role
    uint64_t identity;            // the same for plans whose stubs are the same
    uint64_t frame_index;         // .eh_frame_hdr, or 0
    uint64_t area_address;        // where the distances assume the stub area to be
    uint64_t module_start, module_end;
    uint64_t code_start, code_end;
    struct address_range code_parts[CODE_PART_LIMIT]; // there may be holes between them
    struct address_range variables[VARIABLE_LIMIT];   // of the executable, for -W; the size is zero where it has none
    uint32_t edit_count, distance_count, pointer_count, area_size;
    uint32_t moved_offset, moved_count;      // in the area
    uint32_t symbols_offset;                 // of an ELF file for debuggers, with which the area ends
    uint32_t hooked_offset, hooked_capacity; // in the area; a power of two, or zero
};

union answer {
    struct plan plan;
    int32_t preload; // indexes the arena's `preloads`; -1 for a program that cannot be traced
};

enum {
    FIRST_BLOCK_SIZE = 4 << 10, // each slot has one of its own
    BLOCK_SIZE = 64 << 10,      // of the pool that all threads share
    SPAN_LIMIT = 64,
    SPANS_BEFORE_WAKING = 8,
    DATA_LIMIT = FIRST_BLOCK_SIZE - 2 * RECORD_SIZE - QUICK_RECORDS_LIMIT,
    SLOT_LIMIT = 8192,
    BLOCK_LIMIT = 512,
    PRELOAD_LIMIT = 4,
    PRELOAD_SIZE = 2048,
    THREAD_NAME_SIZE = 16,
};

// One thread's log: a queue of spans of the arena. The thread writes the last one and the recorder reads behind it.
struct slot {
    _Alignas(64) uint64_t cursor;         // in the thread's address space; storing it publishes what lies before
    _Alignas(64) uint32_t opened, closed; // spans
    uint32_t consumed;                    // spans; a futex
    uint32_t waiting;
    uint32_t is_answered; // a futex
    union answer answer;
    uint64_t arena_address;
    uint64_t birth;   // counts from 1 over all slots, and is set last
    uint32_t process; // the same for all threads of one process image
    uint64_t fork;
    int32_t pid, tid, parent_pid;
    bool is_new_image;
    bool is_foreign; // in another pid namespace, where its ids mean nothing to the recorder
    char name[THREAD_NAME_SIZE];
    struct {
        uint32_t start, end; // offsets in the arena
    } spans[SPAN_LIMIT];
};

// What a function does to the thread's gate, which spares the clock and the log where the filter surely drops a call.
// A value from zero up is the number of levels below the function that may be shown.
enum gate {
    GATE_PLAIN = -3,  // takes up one level
    GATE_HIDDEN = -2, // takes up none
    GATE_ALWAYS = -1, // takes up none, and is logged even where nothing is shown
    GATE_OPEN = 1 << 30,
};

// The start of the shared memory. The slots follow, then their first blocks, then the pool.
struct arena {
    uint64_t magic;
    pthread_mutex_t recorder; // robust: the kernel marks it when the recorder dies
    uint32_t stopped;
    uint32_t slot_count, block_count;
    uint64_t pid_namespace;
    bool uses_cycle_counter;
    bool is_untimed;
    uint64_t signals; // to log and not to pass on: a bit for each, from 1
    bool is_gated;
    bool skips_exit_times; // a call is shown only if a function other than GATE_PLAIN runs within it
    int32_t outer_levels;
    char preloads[PRELOAD_LIMIT][PRELOAD_SIZE];

    _Alignas(64) uint32_t doorbell; // a futex
    uint32_t recorder_sleeps;
    uint64_t serial;   // hands out `birth`, `process` and `fork`
    uint64_t arrivals; // slots made ready
    uint32_t threads_refused, modules_refused, edits_refused, signals_refused;
    _Alignas(64) uint64_t slots_taken[SLOT_LIMIT / 64];
    _Alignas(64) uint64_t blocks_taken[BLOCK_LIMIT / 64];
    struct slot slots[];
};

static inline size_t arena_first_block(size_t slot_count, size_t slot)
{
    size_t header = sizeof(struct arena) + slot_count * sizeof(struct slot);
    return (header / FIRST_BLOCK_SIZE + 1 + slot) * FIRST_BLOCK_SIZE;
}

static inline size_t arena_pool_block(size_t slot_count, size_t block)
{
    return arena_first_block(slot_count, slot_count) + block * BLOCK_SIZE;
}

// ---- Plans ----

// What the runtime must do at a function's entry besides logging it.
enum role {
    ROLE_NONE,
    ROLE_HOOK_ENTER,
    ROLE_HOOK_EXIT,
    ROLE_OMIT, // gprof's set-up and report
    ROLE_LOADER,
    ROLE_READS_CALLER,
    ROLE_DLSYM,
    ROLE_BACKTRACE,
    ROLE_FIND_OBJECT,
    ROLE_FIND_FRAME,
    ROLE_SETJMP,
    ROLE_LONGJMP,
    ROLE_FORCED_UNWIND,
    ROLE_SWITCH,
    ROLE_MAKECONTEXT,
    ROLE_MAKE_FCONTEXT,
    ROLE_SIGALTSTACK,
    ROLE_FORK,
    ROLE_VFORK,
    ROLE_EXECVE,
    ROLE_EXECVEAT,
    ROLE_FEXECVE,
    ROLE_EXIT,
    ROLE_PRCTL,
    ROLE_GETRLIMIT,
    ROLE_SETRLIMIT,
    ROLE_PRLIMIT,
    ROLE_CHANGES_MEMORY, // this and the rest only where strings may be logged
    ROLE_MADVISE,
    ROLE_SYSCALL,
    ROLE_COUNT,
};

enum capture_kind { CAPTURE_BYTES, CAPTURE_STRING, CAPTURE_STD_STRING };

// A value to log at an entry. The data of the entry's record is these, one after another, as model/values.h has them.
struct capture {
    uint16_t place; // an offset from struct registers, which the stack arguments follow
    uint8_t size, kind;
};

enum { CAPTURE_LIMIT = 33, CAPTURED_STRING_LIMIT = 97, CAPTURED_UNREADABLE = 0xff };

enum { VALUES_TAG = 2, READY_VALUES_LIMIT = 127 };

// What comes between a record and its values.
struct __attribute__((packed)) values_head {
    uint32_t data_size;
    uint8_t tag, size;
};

static inline struct values_head values_head(size_t size)
{
    return (struct values_head){(uint32_t)size + RECORD_VALUES_OFFSET - RECORD_DATA_OFFSET, VALUES_TAG, (uint8_t)size};
}

// How the quick hooks log values. They store each integer register whole and in order, so one that is not wanted, and
// the upper part of a narrow one, fall where the next one or the padding goes.
struct packing {
    struct values_head arguments, result;
    uint32_t exit_code;
    uint8_t offsets[6]; // among the values
    uint16_t step;      // the bytes that follow the entry's record
};

enum extra { EXTRA_READINGS = 31, EXTRA_WATCHES_CPU = 32, EXTRA_WATCHES_VARIABLES = 64, EXTRA_UNWINDS = 128 };

// Stands in a stub just before the body: the function's moved first instructions. If the stub logs any value, its
// captures and their packing come before that.
struct site {
    int32_t gate;
    uint8_t role;
    bool is_logged;
    uint16_t entry_before_body; // from the stub's first instruction
    uint16_t capture_count;
    uint8_t result_parts, extras;
    uint32_t code; // of its entry's record
};
_Static_assert(sizeof(struct site) - offsetof(struct site, code) == SITE_CODE_BEFORE_BODY &&
                   sizeof(struct site) - offsetof(struct site, result_parts) == SITE_PARTS_BEFORE_BODY &&
                   sizeof(struct site) + sizeof(struct packing) == PACKING_BEFORE_BODY &&
                   offsetof(struct packing, result) == PACKING_RESULT &&
                   offsetof(struct packing, exit_code) == PACKING_EXIT_CODE &&
                   offsetof(struct packing, offsets) == PACKING_OFFSETS &&
                   offsetof(struct packing, step) == PACKING_STEP,
               "layout");

// As gdb's JIT interface has it. Debuggers follow only `next`.
struct jit_entry {
    const struct jit_entry *next, *previous;
    uint64_t address, size;
};

// The start of a module's stub area. The runtime fills it in.
struct area_header {
    uint64_t quick_hook, packing_hook, full_hook;
    struct jit_entry symbols;
};

enum { EDIT_SIZE = 6, EDIT_NO_FIELD = 0xff };

// A change to the module's code.
struct edit {
    uint64_t address;
    uint8_t size;
    uint8_t field;   // the offset of a 32-bit distance into the area
    bool needs_next; // the two are made together or not at all
    uint8_t expected[EDIT_SIZE], bytes[EDIT_SIZE];
};

// An instruction in a stub, and where it came from. Sorted.
struct moved_instruction {
    uint32_t in_area, in_code; // offsets
};

// A function that reports itself through -finstrument-functions: an entry of an open-addressed table.
struct hooked_function {
    uint32_t address; // from the plan's `code_start`, plus one
    uint32_t id;
};

static inline uint32_t hooked_function_hash(uint32_t address)
{
    return (address * 0x9e3779b1U) >> 8;
}

// ---- Attaching ----

// A debugger loads the library, and calls this function of it while all other threads are stopped.
#define CONTROL_FUNCTION "calltrie_runtime_control"

enum control_step { CONTROL_DESCRIBE, CONTROL_ATTACH, CONTROL_DETACH };
enum control_result { CONTROL_DONE, CONTROL_LATER, CONTROL_OTHER_VERSION, CONTROL_TAKEN, CONTROL_NO_MEMORY };

struct control {
    uint64_t magic;
    uint32_t step;
    int32_t arena;
    // The rest is the description. Before attaching, each thread's state must be made a copy of the fresh one.
    struct address_range code, fresh_state;
    int64_t state_offset; // from the thread pointer
    uint64_t thunks;
};

#endif
