#include "arch/burst.h"
#include "arch/x86_64/burst/borrowed.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

enum { CODE_SEGMENT_64 = 0x33, TRAP_FLAG = 0x100 };

void burst_recover(const struct burst_mark *mark, const struct burst_state *state, thread_registers *registers)
{
    unsigned long long *const others[] = {[NUMBER_RBX] = &registers->rbx,
                                          [NUMBER_RBP] = &registers->rbp,
                                          [NUMBER_RSI] = &registers->rsi,
                                          [NUMBER_RDI] = &registers->rdi};
    registers_jump(registers, mark->original ? mark->original : state->next);
    if (mark->borrowed >= NUMBER_RBX)
        *others[mark->borrowed] = state->saved[SAVED_OTHER];
    else if (mark->borrowed != BORROWED_NONE)
        registers->rcx = state->saved[SAVED_RCX];
    if (mark->borrowed == BORROWED_ALL) {
        registers->rax = state->saved[SAVED_RAX];
        registers->rdx = state->saved[SAVED_RDX];
        registers->r11 = state->saved[SAVED_R11];
    }
}

uint64_t registers_ip(const thread_registers *registers)
{
    return registers->rip;
}

uint64_t registers_stack_pointer(const thread_registers *registers)
{
    return registers->rsp;
}

void registers_jump(thread_registers *registers, uint64_t address)
{
    registers->rip = address;
    // Or the kernel might take what is in rax for a request to restart a system call.
    registers->orig_rax = (unsigned long long)-1;
}

void registers_list(const thread_registers *r, uint64_t *out)
{
    const uint64_t list[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                             r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip};
    memcpy(out, list, sizeof(list));
}

bool registers_allow_burst(const thread_registers *registers)
{
    return (long)registers->orig_rax < 0 && registers->cs == CODE_SEGMENT_64 && !(registers->eflags & TRAP_FLAG);
}

long registers_system_call(const thread_registers *registers, long *result)
{
    *result = (long)registers->rax;
    return registers->cs == CODE_SEGMENT_64 && (long)registers->orig_rax >= 0 ? (long)registers->orig_rax : -1;
}

void tracee_resume_system_call(pid_t tid)
{
    enum { RESTART_UNLESS_HANDLED = 514 }; // the kernel's ERESTARTNOHAND
    thread_registers registers;
    long result = 0, number = tracee_get_registers(tid, &registers) ? registers_system_call(&registers, &result) : -1;
    // These two have done part of their work by then.
    if (number < 0 || result != -EINTR || number == SYS_close || number == SYS_connect)
        return;
    registers.rax = -(unsigned long long)RESTART_UNLESS_HANDLED;
    tracee_set_registers(tid, &registers);
}

void registers_prepare_system_call(thread_registers *registers, uint64_t address, long number,
                                   const uint64_t arguments[6])
{
    registers_jump(registers, address);
    registers->rax = (unsigned long long)number;
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
}

uint64_t burst_find_system_call(struct code_view code)
{
    const uint8_t *found = memmem(code.bytes, code.size, "\x0f\x05", 2);
    return found ? code.address + (uint64_t)(found - code.bytes) : 0;
}
