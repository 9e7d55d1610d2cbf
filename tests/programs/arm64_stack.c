// For arm64, with no libc: writes the 33 registers and the stack that a sample in leaf() would have.
#ifdef __aarch64__
static unsigned long registers[33], stack_end;

static inline __attribute__((always_inline)) void call_kernel(long number, long first, long second, long third)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
                     x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}

__attribute__((noinline)) void leaf(void)
{
    __asm__ volatile("stp x29, x30, [%0, 232]; mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]" ::"r"(registers)
                     : "x9", "x10", "memory");
    call_kernel(64, 1, (long)registers, sizeof(registers));
    call_kernel(64, 1, (long)registers[31], (long)(stack_end - registers[31]));
}

__attribute__((noinline)) void sized(int depth)
{
    char room[depth * 40 + 8];
    if (depth)
        sized(depth - 1);
    else
        leaf();
    __asm__ volatile("" ::"r"(room) : "memory");
}

__attribute__((noinline)) void outer(void)
{
    volatile char room[300];
    room[0] = 2;
    sized(room[0]);
    room[1] = 0;
}

void _start(void)
{
    __asm__ volatile("mov %0, sp" : "=r"(stack_end));
    stack_end += 64;
    outer();
    call_kernel(93, 0, 0, 0);
}
#endif
