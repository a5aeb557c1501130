/* See samples.h. To the monitor itself all this is data. */
#include "vcpu/probe/samples.h"

.macro label name
    .globl \name
\name:
.endm

/* One FPU instruction, which is a site for the patch gate. */
.macro fpu instruction:vararg
    \instruction
    syscall
    .balign SAMPLE_SIZE
.endm

    .section .rodata
    .balign SAMPLE_SIZE
label samples_start

label sample_loop
    pcmpeqd %xmm0, %xmm0
    syscall
    jmp sample_loop
    .balign SAMPLE_SIZE

label samples_guarded
    fpu fld1
    fpu fwait
    fpu pxor %mm0, %mm0
    fpu stmxcsr (%rbx)
    fpu ldmxcsr (%rbx)
    fpu fxsave64 (%rbx)
    fpu fxrstor64 (%rbx)
    fpu vzeroupper
    fpu kxorw %k0, %k0, %k0

/* With EDX:EAX zero, the saves and the restore move nothing. */
label samples_leaky
    fpu xsave64 (%rbx)
    fpu xrstor64 (%rbx)
    fpu emms
    fpu xsaveopt64 (%rbx)
    fpu xsavec64 (%rbx)
label samples_fpu_end

label sample_identify
    xgetbv
    shl $32, %rdx
    lea (%rax, %rdx), %r8
    mov $1, %eax
    cpuid
    mov %ecx, %r9d
    mov $7, %eax
    xor %ecx, %ecx
    cpuid
    mov %ebx, %r10d
    syscall

label sample_misaligned
    paddd 1(%rbx), %xmm0
    syscall

label sample_swap_avx
    vextractf128 $1, %ymm0, %xmm1
    vmovd %xmm1, %eax
    vmovd %edi, %xmm1
    vinsertf128 $1, %xmm1, %ymm0, %ymm0
    syscall

label sample_swap_avx512
    kmovw %k1, %eax
    kmovw %edi, %k1
    syscall

label sample_swap_pkru
    rdpkru
    xchg %eax, %edi
    wrpkru
    mov %edi, %eax
    syscall

/* Older assemblers lack AMX. The first byte of a configuration is its palette, 0 or 1. */
#define STTILECFG_RBX .byte 0xc4, 0xe2, 0x79, 0x49, 0x03
#define LDTILECFG_RBX .byte 0xc4, 0xe2, 0x78, 0x49, 0x03
#define TILEZERO_0    .byte 0xc4, 0xe2, 0x7b, 0x49, 0xc0

label sample_swap_tile_config
    STTILECFG_RBX
    movzbl (%rbx), %eax
    mov %dil, (%rbx)
    LDTILECFG_RBX
    syscall

label sample_use_tiles
    STTILECFG_RBX
    movb $1, (%rbx)
    movb $4, 16(%rbx) /* tile 0 has four bytes in a row, */
    movb $1, 48(%rbx) /* and one row */
    LDTILECFG_RBX
    TILEZERO_0
    syscall

label sample_kernel_loop
    mov $-1, %eax
    mov $-1, %edx
1:  int $4
    pcmpeqd %xmm0, %xmm0
    dec %rdi
    jnz 1b
    syscall

/* Stands for a kernel's switch. */
label handler_overflow
    cmp $LOOP_SAVE, %r8
    jne 1f
    xsave64 (%rbx)
1:  cmp $LOOP_RESTORE, %r8
    jne 2f
    xrstor64 (%rbx)
2:  cmp $LOOP_SET_TS, %r8
    jne 3f
    mov %cr0, %rcx
    or $8, %rcx
    mov %rcx, %cr0
3:  iretq

label handler_no_fpu
    clts
    inc %r9
    iretq

label samples_end

    .section .note.GNU-stack, "", @progbits
