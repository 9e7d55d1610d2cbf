// The hooks that stubs and thunks jump to. They keep every register but the flags, which no call keeps.
//
// Each starts with the function's body at (%rsp) and the call's return address at 8(%rsp). The quick hooks handle only
// the common case, in the red zone, and leave all else to the full ones, which save the registers and call C.

#include "arch/x86_64/machine.h"
#include "runtime/protocol.h"

#define RSEQ_SIGNATURE 0x53053053 // the one that glibc registers

.macro FUNCTION name, frame
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 5
\name:
    .cfi_startproc
    .cfi_def_cfa_offset \frame
.endm

.macro END name
    .cfi_endproc
    .size \name, . - \name
.endm

// Opens a restartable sequence in which %rcx is the cursor, with room for QUICK_RECORDS_LIMIT bytes. A signal or preemption before
// COMMIT goes to `fail`, so that records are whole and in the order of their times. %rsi is the thread's TLS offset.
.macro RESERVE name, fail
    .pushsection .data.rel.ro, "aw"
    .balign 32
.Lsection_\name:
    .long 0, 0
    .quad .Lstart_\name, .Lcommitted_\name - .Lstart_\name, .Labort_\name
    .popsection
    mov process+PROCESS_RSEQ_SECTION(%rip), %rcx
    lea .Lsection_\name(%rip), %rax
    mov %rax, %fs:(%rcx)
.Lstart_\name:
    mov image(%rip), %eax
    cmp %fs:THREAD_EPOCH(%rsi), %eax
    jne \fail
    mov %fs:THREAD_SLOT(%rsi), %rax
    mov (%rax), %rcx
    cmp %fs:THREAD_LIMIT(%rsi), %rcx
    jae \fail
.endm

.macro COMMIT name, size=RECORD_SIZE
    mov %fs:THREAD_SLOT(%rsi), %rax
    add $\size, %rcx
    mov %rcx, (%rax)
.Lcommitted_\name:
.endm

.macro ABORT name, fail
    .byte 0x0f, 0xb9, 0x3d // ud1, to make an instruction of the signature
    .long RSEQ_SIGNATURE
.Labort_\name:
    jmp \fail
.endm

.macro STAMP timed=1
    prefetchw 1024(%rcx) // the recorder's processor has the line
.if \timed
    rdtsc
    mov %eax, (%rcx)
    mov %dx, 4(%rcx)
.endif
.endm

// Overlaps the record's code, so store that afterwards.
.macro STORE_STACK
    lea 8(%rsp), %rax
    mov %rax, RECORD_STACK_OFFSET(%rcx)
.endm

#define PACKING(field) field - PACKING_BEFORE_BODY

// The values of an entry, for the body at %rdx. Leaves the step in %r11.
.macro STORE_ARGUMENTS
    mov PACKING(PACKING_ARGUMENTS)(%rdx), %rax
    mov %rax, RECORD_SIZE(%rcx)
    .set index, 0
    .irp place, -40(%rsp), -8(%rsp), -32(%rsp), -24(%rsp), %r8, %r9
    movzbl PACKING(PACKING_OFFSETS + index)(%rdx), %eax
    mov \place, %r11
    mov %r11, RECORD_VALUES_OFFSET(%rcx,%rax)
    .set index, index + 1
    .endr
    movzwl PACKING(PACKING_STEP)(%rdx), %r11d
.endm

// The values of an exit. Leaves its code in %eax.
.macro STORE_RESULT
    mov (%rsp), %rdx
    mov PACKING(PACKING_RESULT)(%rdx), %rax
    mov %rax, RECORD_SIZE(%rcx)
    movzbl -SITE_PARTS_BEFORE_BODY(%rdx), %eax
    mov %al, RECORD_VALUES_OFFSET + RESULT_SIZE - 1(%rcx)
    test $RESULT_VECTOR, %al
    movq %xmm0, %rax
    cmovz -16(%rsp), %rax
    mov %rax, RECORD_VALUES_OFFSET(%rcx)
    mov PACKING(PACKING_EXIT_CODE)(%rdx), %eax
.endm

.macro SAVE
    mov %rax, -16(%rsp)
    mov %rcx, -24(%rsp)
    mov %rdx, -32(%rsp)
.endm

.macro RESTORE
    mov -8(%rsp), %rsi
    mov -16(%rsp), %rax
    mov -24(%rsp), %rcx
    mov -32(%rsp), %rdx
.endm

// Drops `size` bytes from the stack and goes to the address that was on top.
.macro CONTINUE size
    .cfi_remember_state
    add $\size, %rsp
    .cfi_adjust_cfa_offset -\size
    jmp *-\size(%rsp)
    .cfi_restore_state
.endm

// Logs an entry whose code is in %eax, unless it is interrupted.
.macro LOG_ENTRY name, timed, packs
    mov %eax, RECORD_CODE_OFFSET(%rcx)
.if \packs
    STORE_ARGUMENTS
.endif
    STAMP \timed
.if \packs
    add %r11, %rcx
.endif
    COMMIT \name
.endm

.macro RESTORE_AT_ENTRY packs
.if \packs
    mov -48(%rsp), %r11
.endif
    mov -40(%rsp), %rdi
    RESTORE
.endm

.macro ENTER name, gated, timed, packs
FUNCTION \name, 16
    mov %rsi, -8(%rsp)
    mov thread@gottpoff(%rip), %rsi
    cmp %fs:THREAD_FLOOR(%rsi), %rsp
    jb .Lskip_\name
    SAVE
    mov %rdi, -40(%rsp)
.if \packs
    mov %r11, -48(%rsp)
.endif
    mov 8(%rsp), %rax
    mov (%rsp), %rdx
    lea (%rax,%rdx), %ecx
    and $(THUNK_BUCKETS - 1) * 4, %ecx
    lea thunk_buckets(%rip), %rdi
    mov (%rdi,%rcx), %edi
    lea thunk_region(%rip), %rcx
.Lprobe_\name:
    add %rcx, %rdi
    cmp THUNK_REGION_SIZE+THUNK_RETURN_ADDRESS(%rdi), %rax
    jne .Lnext_\name
    cmp THUNK_REGION_SIZE+THUNK_BODY(%rdi), %rdx
    jne .Lnext_\name
.if \gated
    cmpl $0, %fs:THREAD_LEVELS(%rsi)
    jle .Lfull_\name
    mov process+PROCESS_UNTIMED_STEP(%rip), %eax
    add %eax, %fs:THREAD_UNTIMED(%rsi)
.endif
    RESERVE \name, .Lfull_\name
    STORE_STACK
    mov THUNK_REGION_SIZE+THUNK_CODE(%rdi), %eax
    LOG_ENTRY \name, \timed, \packs
.if \gated
    xor %eax, %eax
    decl %fs:THREAD_LEVELS(%rsi)
    cmovz %rsp, %rax
    mov %rax, %fs:THREAD_FLOOR(%rsi)
.endif
    mov %rdi, (%rsp)
    RESTORE_AT_ENTRY \packs
    CONTINUE 16

.Lnext_\name:
    mov THUNK_REGION_SIZE+THUNK_LINK(%rdi), %edi
    and $-THUNK_SIZE, %edi
    jnz .Lprobe_\name
    // No thunk. If the return address is a thunk's, this is a tail call.
    sub %rcx, %rax
    cmp $THUNK_REGION_SIZE, %rax
    jae .Lfull_\name
.if \packs
    // That thunk must log all of the result that this function wants.
    and $-THUNK_SIZE, %eax
    mov THUNK_REGION_SIZE+THUNK_BODY(%rcx,%rax), %rax
    movzbl -SITE_PARTS_BEFORE_BODY(%rax), %eax
    not %eax
    test %al, -SITE_PARTS_BEFORE_BODY(%rdx)
    jnz .Lfull_\name
.endif
    RESERVE tail_\name, .Lfull_\name
    STORE_STACK
    mov -SITE_CODE_BEFORE_BODY(%rdx), %eax
    add $RECORD_TAIL - RECORD_ENTER, %eax
    LOG_ENTRY tail_\name, \timed, \packs
    RESTORE_AT_ENTRY \packs
    CONTINUE 8

.Lskip_\name:
    mov -8(%rsp), %rsi
    CONTINUE 8

    ABORT \name, .Lfull_\name
    ABORT tail_\name, .Lfull_\name
.Lfull_\name:
    RESTORE_AT_ENTRY \packs
    jmp hook_enter_full
END \name
.endm

.macro RETURN
    .cfi_remember_state
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_restore_state
.endm

.macro EXIT name, gated, timed, packs
FUNCTION \name, 16
    mov %rsi, -8(%rsp)
    mov thread@gottpoff(%rip), %rsi
    SAVE
.if \gated
    // Open the gate before the exit is logged: a signal handler in between may log too much, but not too little.
    incl %fs:THREAD_LEVELS(%rsi)
    movq $0, %fs:THREAD_FLOOR(%rsi)
.endif
    RESERVE \name, .Lfull_\name
    STORE_STACK
.if \packs
    STORE_RESULT
    mov %eax, RECORD_CODE_OFFSET(%rcx)
.else
    movl $RECORD_EXIT, RECORD_CODE_OFFSET(%rcx)
.endif
.if \gated
    decl %fs:THREAD_UNTIMED(%rsi)
    js 1f
    orb $RECORD_EXIT_UNTIMED, RECORD_CODE_OFFSET(%rcx)
    jmp .Lstamped_\name
1:  movl $0, %fs:THREAD_UNTIMED(%rsi)
.endif
    STAMP \timed
.Lstamped_\name:
    COMMIT \name, (RECORD_SIZE+\packs*RECORD_SIZE)
    RESTORE
    RETURN

    ABORT \name, .Lfull_\name
.Lfull_\name:
.if \gated
    decl %fs:THREAD_LEVELS(%rsi) // the full hook counts it again
.endif
    RESTORE
    jmp hook_exit_full
END \name
.endm

// Calls `function` with a struct registers. The runtime's C code uses no vector registers, so they need no restoring.
.macro CALL_WITH_REGISTERS function
    sub $27 * 8, %rsp
    .cfi_adjust_cfa_offset 27 * 8
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\number, \number * 16(%rsp)
    .endr
    .set place, 128
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
    mov %\register, place(%rsp)
    .set place, place + 8
    .endr
    mov %rsp, %rdi
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    and $-16, %rsp
    call \function
    leave
    .cfi_def_cfa %rsp, 29 * 8
    .cfi_restore %rbp
    .set place, 128
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
    mov place(%rsp), %\register
    .set place, place + 8
    .endr
    add $27 * 8, %rsp
    .cfi_adjust_cfa_offset -27 * 8
.endm

    .section .data.rel.ro.hooks, "aw"
    .globl quick_hooks
    .hidden quick_hooks
    .balign 8
quick_hooks:
    .text
    .irp gated, 0, 1
    .irp timed, 0, 1
    .irp packs, 0, 1
ENTER hook_enter_\gated\timed\packs, \gated, \timed, \packs
EXIT hook_exit_\gated\timed\packs, \gated, \timed, \packs
    .pushsection .data.rel.ro.hooks
    .quad hook_enter_\gated\timed\packs, hook_exit_\gated\timed\packs
    .popsection
    .endr
    .endr
    .endr

FUNCTION hook_enter_full, 16
    CALL_WITH_REGISTERS runtime_enter
    CONTINUE 8
END hook_enter_full

FUNCTION hook_exit_full, 16
    CALL_WITH_REGISTERS runtime_exit
    RETURN
END hook_exit_full

// Calls a stub again from a frame of its own, on a copy of the stack arguments, so that the caller's return address
// stays where it is. The full hook left the stub at -16(%rsp) and the size of the copy at -24(%rsp).
FUNCTION hook_second_frame, 8
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $STACK_ARGUMENTS_LIMIT + 48, %rsp // the copy is as aligned as the original, up to 64 bytes
    mov %rax, -24(%rbp)
    mov %rcx, -32(%rbp)
    mov -16(%rbp), %rcx
    jmp 2f
1:  mov 16(%rbp,%rcx), %rax
    mov %rax, (%rsp,%rcx)
2:  sub $8, %rcx
    jns 1b
    mov -24(%rbp), %rax
    mov -32(%rbp), %rcx
    call *-8(%rbp)
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
END hook_second_frame

FUNCTION hook_append, 8
    mov %rsi, %r8
    mov thread@gottpoff(%rip), %rsi
    RESERVE append, .Lfail_append
    lea -QUICK_RECORDS_LIMIT(%rcx,%r8), %rax
    cmp %fs:THREAD_LIMIT(%rsi), %rax
    ja .Lfail_append
    xor %edx, %edx
1:  mov (%rdi,%rdx), %rax
    mov %rax, (%rcx,%rdx)
    mov 8(%rdi,%rdx), %rax
    mov %rax, 8(%rcx,%rdx)
    add $RECORD_SIZE, %rdx
    cmp %r8, %rdx
    jb 1b
    STAMP
    add %r8, %rcx
    COMMIT append, 0
    mov $1, %eax
    ret
    ABORT append, .Lfail_append
.Lfail_append:
    xor %eax, %eax
    ret
END hook_append

// Every thunk has these bytes. The quick hook enters at the top, with the return address already dropped. Entering the
// body by a call, and the caller by the exit hook's ret, keeps the processor's return prediction right.
    .section .rodata
    .globl thunk_template
    .hidden thunk_template
thunk_template:
.Lthunk:
    call *.Lthunk + THUNK_REGION_SIZE + THUNK_BODY(%rip)
    push .Lthunk + THUNK_REGION_SIZE + THUNK_RETURN_ADDRESS(%rip)
    push .Lthunk + THUNK_REGION_SIZE + THUNK_BODY(%rip) // at 12
    jmp *.Lthunk + THUNK_REGION_SIZE + THUNK_EXIT_HOOK(%rip) // at 18
    add $8, %rsp // at 24
    jmp .Lthunk // at 28
    .fill .Lthunk + THUNK_SIZE - ., 1, 0xcc

// One frame description covers all thunks. Its rules are DWARF expressions over the program counter.
#define OP_BREG_RSP 0x77, 0
#define OP_BREG_RIP 0x80, 0
#define OP_CONST(value) 0x08, value
#define OP_AND 0x1a
#define OP_PLUS 0x22
#define OP_SHL 0x24
#define OP_SHR 0x25
// 14 bytes: how many words the thunk has on the stack is two bits of this constant for every second offset.
#define WORDS_PUSHED 0x0c, 0x00, 0x50, 0xa9, 0x05, OP_BREG_RIP, OP_CONST(THUNK_SIZE - 2), OP_AND, OP_SHR, OP_CONST(3), OP_AND
// 20 bytes
#define CALLER_RSP WORDS_PUSHED, OP_CONST(3), OP_SHL, OP_BREG_RSP, OP_PLUS
// 11 bytes: const1s, and const4u of THUNK_REGION_SIZE + field
#define THUNK_FIELD(field) OP_BREG_RIP, 0x09, 256 - THUNK_SIZE, OP_AND, 0x0c, field, 0, 0, THUNK_REGION_SIZE >> 24, OP_PLUS

    .section .bss.thunks, "aw", @nobits
    .globl thunk_region
    .hidden thunk_region
    .p2align 12
thunk_region:
    .cfi_startproc simple
    .cfi_personality 0x1b, runtime_personality
    // def_cfa_expression: the caller's rsp, plus the low bit of the thunk's link. libgcc tells frames apart by their CFA
    // and needs the bit set; libunwind takes the CFA for rsp and needs it clear.
    .cfi_escape 0x0f, 37, CALLER_RSP, THUNK_FIELD(THUNK_LINK), 0x94, 1, OP_CONST(1), OP_AND, OP_PLUS
    .cfi_escape 0x16, 7, 20, CALLER_RSP // val_expression rsp
    .cfi_escape 0x10, 16, 11, THUNK_FIELD(THUNK_RETURN_ADDRESS) // expression rip
    .skip THUNK_REGION_SIZE
    .cfi_endproc
    .skip THUNK_REGION_SIZE

    .section .note.GNU-stack, "", @progbits
