// Code whose every branch is known, and code that notices any change to its registers, flags or red zone.
        .text

#define LABEL(name) .globl name; name:
#define FUNCTION(name) .type name, @function; LABEL(name) .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

FUNCTION(counted_leaf)
        nop
LABEL(leaf_return)
        ret
END(counted_leaf)

// Each of `rdi` rounds takes the branches that test_branches.py lists.
FUNCTION(counted)
LABEL(round_start)
        nop
        mov $3, %ecx
LABEL(inner_start)
        dec %ecx
LABEL(inner_branch)
        jnz inner_start
LABEL(direct_call)
        call counted_leaf
LABEL(after_direct_call)
        lea counted_leaf(%rip), %rax
LABEL(indirect_call)
        call *%rax
LABEL(after_indirect_call)
        lea after_indirect_jump(%rip), %rax
LABEL(indirect_jump)
        jmp *%rax
        int3
LABEL(after_indirect_jump)
        nop
LABEL(direct_jump)
        jmp after_direct_jump
        int3
LABEL(after_direct_jump)
        dec %rdi
LABEL(round_branch)
        jnz round_start
        ret
END(counted)

.macro each what
        .set value, 0x1000
        .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
        \what \name
        .set value, value + 0x111
        .endr
.endm
.macro fill name
        mov $value, %\name
.endm
.macro check name
        cmp $value, %\name
        jne .Lchanged
.endm

.Lcallee:
        ret
.Lpopping_callee:
        ret $8

// Returns zero if all was kept through `rdi` rounds.
        .type keeps_state, @function
LABEL(keeps_state)
        .irp name, rbx, rbp, r12, r13, r14, r15
        push %\name
        .endr
        mov %rdi, rounds(%rip)
        each fill
.Lround:
        // The flags, through each kind of branch.
        movb $0x80, word(%rip)
        addb $0x80, word(%rip)
        call .Lcallee
        call *callee(%rip)
        pushq callee(%rip)
        call *(%rsp)
        call *%fs:own_callee@tpoff
        lea 8(%rsp), %rsp
        jo 1f
        jmp .Lchanged
1:      jmp *onward(%rip)
.Lonward:
        pushf
        andq $0x8d5, (%rsp)
        cmpq $0x845, (%rsp)
        lea 8(%rsp), %rsp
        jne .Lchanged
        // The red zone, through jumps; and the branches that count in rcx.
        mov %rbx, -8(%rsp)
        mov %rdx, -128(%rsp)
        mov $20, %ecx
1:      loop 1b
        jrcxz 1f
        jmp .Lchanged
1:      movabs $1 << 32, %rcx
        jecxz 1f
        jmp .Lchanged
1:      mov $0x1222, %ecx
        cmp %rbx, -8(%rsp)
        jne .Lchanged
        cmp %rdx, -128(%rsp)
        jne .Lchanged
        // Operands next to the code, with each register that a copy might borrow.
        .irp name, rdi, rsi, rbp, rbx, r15
        mov %\name, word(%rip)
        addq $1, word(%rip)
        xchg %\name, word(%rip)
        lea -1(%\name), %\name
        .endr
        movdqu word(%rip), %xmm0
        pshufd $0xe4, word(%rip), %xmm1
        pxor %xmm0, %xmm1
        movq %xmm1, word(%rip)
        cmpq $0, word(%rip)
        jne .Lchanged
        // A call that reads its own return address.
        call 1f
1:      pop word(%rip)
        push %rax
        lea 1b(%rip), %rax
        cmp %rax, word(%rip)
        pop %rax
        jne .Lchanged
        each check
        decq rounds(%rip)
        jz 2f
        testb $63, rounds(%rip)
        jnz .Lround
        // What cannot be copied.
        pushf
        popf
        push %rax
        call .Lpopping_callee
        jmp .Lround
2:      xor %eax, %eax
        jmp 1f
.Lchanged:
        mov $1, %eax
1:
        .irp name, r15, r14, r13, r12, rbp, rbx
        pop %\name
        .endr
        ret
        .size keeps_state, . - keeps_state

// Each faults at the label after its name, with a loop before it in which a burst can start.
.macro faulting name, instruction:vararg
FUNCTION(\name)
        mov $300, %ecx
1:      loop 1b
        xor %edx, %edx
        mov $0x1234, %edi
LABEL(\name\()_site)
        \instruction
LABEL(\name\()_after)
        ret
END(\name)
.endm
        faulting divides, div %ecx
        faulting stores_nearby, mov %eax, constant(%rip)
        faulting calls_through_null, call *(%rcx)
        faulting is_undefined, ud2

// Adds one to the counter at `rdi`, in a restartable sequence that is slow to commit. `rsi` is the thread's struct rseq.
FUNCTION(add_restartably)
1:      mov $100, %ecx
2:      loop 2b
        .nops 100
        lea sequence(%rip), %rax
        mov %rax, 8(%rsi)
.Lsequence:
        mov (%rdi), %rdx
        mov $100, %ecx
2:      loop 2b
        inc %rdx
        mov %rdx, (%rdi)
.Lcommitted:
        ret
        .long 0x53053053
.Laborted:
        jmp 1b
END(add_restartably)

        .balign 4096
FUNCTION(patched)
        mov $0, %eax
        ret
END(patched)
        .balign 4096

        .section .rodata
constant: .quad 0

        .data
        .balign 32
sequence: .quad 0, .Lsequence, .Lcommitted - .Lsequence, .Laborted
word:   .quad 0, 0
rounds: .quad 0
callee: .quad .Lcallee
onward: .quad .Lonward

        .section .tdata, "awT", @progbits
own_callee: .quad .Lcallee

        .section .note.GNU-stack, "", @progbits
