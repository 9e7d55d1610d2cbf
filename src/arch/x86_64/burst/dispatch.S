// The template of the branch sampler's dispatcher; see arch/burst.h. It changes no flag and uses no stack.
#include "arch/burst.h"

#include <sys/syscall.h>

#define DATA(offset) (.Lstart - BURST_DATA_SIZE + (offset))(%rip)
#define SAVED(index) DATA(BURST_SAVED + 8 * (index))

        .section .rodata
        .globl burst_log_entry, burst_lookup_entry, burst_log_saved, burst_lookup_saved, burst_dispatcher_end

.macro save
        mov %rax, SAVED(1)
        mov %rdx, SAVED(2)
        mov %r11, SAVED(3)
.endm

// At both entries rcx has been saved and `next` is set. Here rcx holds the first word of the record.
.Lstart:
burst_log_entry:
        save
burst_log_saved:
        mov DATA(BURST_CURSOR), %rax
        mov DATA(BURST_NEXT), %rdx
        mov %rcx, (%rax)
        mov %rdx, 8(%rax)
        mov %rsp, 16(%rax)
        lea 24(%rax), %rax
        mov %rax, DATA(BURST_CURSOR)
        mov DATA(BURST_LEFT), %rcx
        lea -1(%rcx), %rcx
        mov %rcx, DATA(BURST_LEFT)
        jrcxz .Lleave
        jmp .Lfind

burst_lookup_entry:
        save
burst_lookup_saved:
        mov DATA(BURST_NEXT), %rdx
.Lfind:
        movzwl %dx, %eax
        lea DATA(BURST_TABLE), %rcx
        mov (%rcx, %rax, 8), %rax
1:      mov %rax, %rcx
        jrcxz .Lleave
        mov (%rax), %rcx
        lea (%rcx, %rdx), %rcx
        jrcxz 2f
        mov 8(%rax), %rax
        jmp 1b
2:      lea 16(%rax), %rdx
        jmp .Lgo

        // A breakpoint would not do: its signal kills a program whose tracer is gone, and unblocks itself.
.Lleave:
        mov $SYS_getpid, %eax
        syscall
.Lgo:
        mov %rdx, DATA(BURST_DESTINATION)
        mov SAVED(0), %rcx
        mov SAVED(1), %rax
        mov SAVED(2), %rdx
        mov SAVED(3), %r11
        jmp *DATA(BURST_DESTINATION)
burst_dispatcher_end:

        .section .note.GNU-stack, "", @progbits
