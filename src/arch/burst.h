// Code that does what a program's own does and logs each taken branch, to run from a cache inside that program.
//
// The copies keep every register and flag, leave the red zone alone and push the original return addresses. Wherever a
// thread is stopped in them, a mark tells how to put it back into the original code.
#pragma once

// The cache starts with data: a struct burst_state, the log and the table of blocks. The dispatcher follows.
#define BURST_SAVED 0
#define BURST_NEXT 40
#define BURST_DESTINATION 48
#define BURST_CURSOR 56
#define BURST_LEFT 64
#define BURST_LOG 72
#define BURST_TABLE (1 << 19)
#define BURST_DATA_SIZE (1 << 20)

#ifndef __ASSEMBLER__

#include "arch/code.h"
#include "base/tracee.h"

enum { BURST_LENGTH_LIMIT = 16384, BURST_BUCKETS = 1 << 16 };

struct burst_state {
    uint64_t saved[5]; // registers that the copies borrow
    uint64_t next;     // the original address to go on at
    uint64_t destination;
    uint64_t cursor, left; // where the next record goes, and how many may follow
};

enum branch_kind {
    BRANCH_CONDITIONAL,
    BRANCH_JUMP,
    BRANCH_INDIRECT_JUMP,
    BRANCH_CALL,
    BRANCH_INDIRECT_CALL,
    BRANCH_RETURN,
};

struct burst_record {
    uint64_t from : 56, kind : 4, length : 4;
    uint64_t to;
    uint64_t stack_pointer; // after the branch
};

// What the table leads to; the block's code follows it. A bucket is chosen by the low bits of the original address.
struct burst_block {
    uint64_t negated_address;
    uint64_t next_in_bucket;
};

// Logs a branch and finds the copy of its target. If there is none, or the log is full, it makes a system call that
// does nothing, for a tracer to stop at, and then goes on in the original code.
struct code_view burst_dispatcher(void);

// Holds from `at` up to the next mark.
struct burst_mark {
    uint64_t at;
    uint64_t original; // zero stands for the state's `next`
    uint8_t borrowed;  // which registers are to be taken from the state
};

enum { BURST_MARK_LIMIT = 6 };

struct burst_piece {
    struct assembly code; // set its address
    uint64_t cache;       // and this
    struct burst_mark marks[BURST_MARK_LIMIT];
    size_t mark_count;
    uint8_t length;  // of the original
    bool ends_block; // control does not run on into the next piece
    uint64_t target; // of a direct branch, or zero
    bool is_call;
};

// False for an instruction that must run in place, such as a system call.
bool burst_copy_instruction(struct burst_piece *out, struct code_view code, uint64_t address);
// Goes on at the copy of `address` and logs nothing.
void burst_continue_at(struct burst_piece *out, uint64_t address);
void burst_mark_dispatcher(struct burst_piece *out);

// ---- The registers of a stopped thread ----

void burst_recover(const struct burst_mark *mark, const struct burst_state *state, thread_registers *registers);

uint64_t registers_ip(const thread_registers *registers);
uint64_t registers_stack_pointer(const thread_registers *registers);
void registers_jump(thread_registers *registers, uint64_t address);
// In DWARF's order.
void registers_list(const thread_registers *registers, uint64_t *out);
// False in a system call, in 32-bit code and under single-stepping.
bool registers_allow_burst(const thread_registers *registers);

// The system call that the thread is coming back from, or -1; and its result.
long registers_system_call(const thread_registers *registers, long *result);
// A tracer makes even ignored signals wake a thread, and some system calls fail when woken. This has the call start
// again unless a handler runs, which is how the others behave.
void tracee_resume_system_call(pid_t tid);
// `address` is that of an instruction that burst_find_system_call() found.
void registers_prepare_system_call(thread_registers *registers, uint64_t address, long number,
                                   const uint64_t arguments[6]);
// Zero if there is none.
uint64_t burst_find_system_call(struct code_view code);

#endif
