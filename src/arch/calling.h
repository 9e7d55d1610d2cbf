// Makes a thread that is stopped under ptrace call a function.
#pragma once

#include "arch/burst.h"

// The highest address that is free to use on its stack.
uint64_t registers_free_stack(const thread_registers *registers);
// Sets up a call below `stack`. Returns where the caller must store the return address.
uint64_t registers_prepare_call(thread_registers *registers, uint64_t stack, uint64_t function, uint64_t first,
                                uint64_t second);
uint64_t registers_result(const thread_registers *registers);
uint64_t registers_thread_pointer(const thread_registers *registers);
// Of the system call that it is in, counting from zero.
uint64_t registers_system_argument(const thread_registers *registers, size_t index);

enum { SYSTEM_CALL_SIZE = 2, FIRST_BYTE_OF_JUMP = 0xe9, REGISTER_LIST_SIZE = 17, ALL_VECTORS_NOTE = 0x202 };
