/* The guests' vDSO. It uses integer registers only, so reading a clock is no use of the FPU. */
#include <asm/unistd_64.h>

#include "vmm/vdso/page.h"

#define CLOCK_REALTIME 0

    .text

/* Reads clock %r8 into seconds in %rax and nanoseconds in %rdx, or jumps to \otherwise. */
.macro read_clock otherwise
    lea vdso_page(%rip), %r9
1:  mov PAGE_SEQUENCE(%r9), %r10
    test $1, %r10b
    jz 2f
    pause
    jmp 1b
2:  lfence
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    /* Makes the second look at the sequence wait for the counter, at less cost than a fence. */
    mov %rax, %r11
    shr $63, %r11
    sub PAGE_TICKS(%r9), %rax
    mov %rax, %rcx
    mulq PAGE_RATE(%r9)
    shrd $RATE_SHIFT, %rdx, %rax
    add PAGE_NS(%r9), %rax
    add PAGE_OFFSETS(%r9, %r8, 8), %rax
    shr $1, %r11
    cmp PAGE_SEQUENCE(%r9, %r11), %r10
    jne 1b
    /* A counter that lies before the monitor's last look is not the monitor's counter. */
    test %rcx, %rcx
    js \otherwise
    mov %rax, %rcx
    shr $9, %rax
    movabs $0x44b82fa09b5a53, %rdx /* 2^84 / 10^9, rounded up */
    mul %rdx
    shr $11, %rdx
    mov %rdx, %rax
    imul $-1000000000, %rdx, %rdx
    add %rcx, %rdx
.endm

.macro begin name
    .globl __vdso_\name
    .type __vdso_\name, @function
    .balign 16
__vdso_\name:
    .cfi_startproc
.endm

/* Each function ends with the system call, for what it cannot answer. */
.macro end name, number
9:  mov $\number, %eax
    syscall
    ret
    .cfi_endproc
    .size __vdso_\name, . - __vdso_\name
.endm

begin clock_gettime
    mov %edi, %r8d
    mov $VDSO_SERVED, %eax
    cmp $VDSO_CLOCKS, %r8d
    jae 9f
    bt %r8d, %eax
    jnc 9f
    read_clock 9f
    mov %rax, (%rsi)
    mov %rdx, 8(%rsi)
    xor %eax, %eax
    ret
end clock_gettime, __NR_clock_gettime

begin gettimeofday
    mov $CLOCK_REALTIME, %r8d
    read_clock 9f
    test %rdi, %rdi
    jz 3f
    imul $0x10624dd3, %rdx, %rdx /* 2^38 / 1000, rounded up */
    shr $38, %rdx
    mov %rax, (%rdi)
    mov %rdx, 8(%rdi)
3:  test %rsi, %rsi
    jz 4f
    movq $0, (%rsi)
4:  xor %eax, %eax
    ret
end gettimeofday, __NR_gettimeofday

begin time
    mov $CLOCK_REALTIME, %r8d
    read_clock 9f
    test %rdi, %rdi
    jz 3f
    mov %rax, (%rdi)
3:  ret
end time, __NR_time

    .section .note.GNU-stack, "", @progbits
