#pragma once

// Return thunks. A thunk's data lies THUNK_REGION_SIZE after its code; see struct thunk.
#define THUNK_SIZE 32
#define THUNK_REGION_SIZE (1 << 24)
#define THUNK_BUCKETS (1 << 18)
#define THUNK_RETURN_ADDRESS 0
#define THUNK_BODY 8
#define THUNK_EXIT_HOOK 16
#define THUNK_CODE 24
#define THUNK_LINK 28

// The hooks' view of struct thread and struct process.
#define THREAD_SLOT 0
#define THREAD_LIMIT 8
#define THREAD_EPOCH 16
#define THREAD_UNTIMED 20
#define THREAD_FLOOR 24
#define THREAD_LEVELS 32
#define PROCESS_RSEQ_SECTION 0
#define PROCESS_UNTIMED_STEP 8

#define STACK_ARGUMENTS_LIMIT 512

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MACHINE_PAGE_SIZE = 4096, MACHINE_REACH = INT32_MAX };

// The program's state as a full hook saved it. What the runtime changes here, the program gets.
struct registers {
    uint64_t vectors[8][2]; // the low halves of xmm0 to xmm7, to read only
    uint64_t arguments[6];  // rdi, rsi, rdx, rcx, r8, r9
    uint64_t result;        // rax
    uint64_t scratch[2];    // r10, r11
    uint64_t copy_size;     // for hook_second_frame
    uint64_t stub;          // for hook_second_frame
    uint64_t body;          // where the entry hook goes on; to begin with, the function's body
    uint64_t return_address;
};

// Assembly entry points; hooks.S gives their conventions.
typedef void hook(void);
hook hook_enter_full, hook_exit_full, hook_second_frame;
// By whether they mind the gate, read the clock, and log values.
extern const struct quick_hooks {
    hook *enter, *exit;
} quick_hooks[2][2][2];
// Appends records, stamping the first with the clock. Fails if there is no room or the thread was interrupted.
bool hook_append(const void *records, size_t size);

extern const uint8_t thunk_template[THUNK_SIZE];
extern uint8_t thunk_region[2 * THUNK_REGION_SIZE];
// Going here, and not to the thunk's start, leaves it to the thunk to drop the return address.
enum { THUNK_FULL_ENTRY = 24 };
// Where a thunk's call returns to.
enum { THUNK_RETURN_POINT = 6 };

// The full hook pushes it just below.
static inline uint64_t machine_frame_pointer(const struct registers *registers)
{
    return ((const uint64_t *)registers)[-1];
}

static inline uint64_t machine_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

// The long double that a function returns: ten bytes, or none if the x87 stack is empty.
static inline void machine_extended_result(uint8_t (*out)[10])
{
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=m"(status));
    if (status >> 11 & 7)
        __asm__ volatile("fld %%st(0); fstpt %0" : "=m"(*out));
}

// Returns -errno on failure, and leaves errno alone.
static inline long machine_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

// The stack pointer that longjmp will restore. glibc keeps it as the seventh word, xor the pointer guard, rotated.
static inline uint64_t machine_jump_buffer_stack(const uint64_t *buffer)
{
    uint64_t guard;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (buffer[6] >> 17 | buffer[6] << 47) ^ guard;
}

#endif
