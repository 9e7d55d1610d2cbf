#include "arch/calling.h"

enum { RED_ZONE = 128, DIRECTION_FLAG = 0x400 };

uint64_t registers_free_stack(const thread_registers *registers)
{
    return registers->rsp - RED_ZONE;
}

uint64_t registers_prepare_call(thread_registers *registers, uint64_t stack, uint64_t function, uint64_t first,
                                uint64_t second)
{
    registers_jump(registers, function);
    registers->rdi = first;
    registers->rsi = second;
    registers->eflags &= ~(unsigned long long)DIRECTION_FLAG;
    return registers->rsp = (stack & -16UL) - sizeof(uint64_t);
}

uint64_t registers_result(const thread_registers *registers)
{
    return registers->rax;
}

uint64_t registers_thread_pointer(const thread_registers *registers)
{
    return registers->fs_base;
}

uint64_t registers_system_argument(const thread_registers *r, size_t index)
{
    return (const uint64_t[]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}[index];
}
