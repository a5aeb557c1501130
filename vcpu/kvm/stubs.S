/* All the code that the monitor puts in a guest. To the monitor itself it is data. */
#include "vcpu/kvm/stubs.h"

#define HLT         0xf4
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

.macro pop_base msr
    mov $\msr, %ecx
    pop %rax
    mov %rax, %rdx
    shr $32, %rdx
    wrmsr
.endm

    .section .rodata
    .globl ring0_stubs
ring0_stubs:
    /* Exceptions and `syscall` halt. With no interrupt controller, that exits with nothing pending. */
    .org ring0_stubs + STUB_RESUME, HLT

/*
 * Returns to ring 3, where ring 0 is native. KVM resets its MMU when the monitor changes CR0 or CR3,
 * and does nothing when the guest does.
 *
 * RAX is the new CR3 and RCX the new CR0, or 0 for no change. EDX says whether the data segments
 * change. RSP points at a struct resume_frame. The other registers are ring 3's already.
 */
    test %rax, %rax
    jz 1f
    mov %rax, %cr3
1:  test %rcx, %rcx
    jz 2f
    mov %rcx, %cr0
2:  test %edx, %edx
    jz 3f
    mov 0(%rsp), %ds
    mov 2(%rsp), %es
    mov 4(%rsp), %fs
    mov 6(%rsp), %gs
    add $8, %rsp
    pop_base MSR_FS_BASE
    pop_base MSR_GS_BASE
    jmp 4f
3:  add $24, %rsp
4:  pop %rax
    pop %rcx
    pop %rdx
    iretq

/* Where ring 0 is emulated, `syscall` comes here and stays in ring 3. */
    .org ring0_stubs + STUB_PORT_CALL, HLT
    out %al, $CALL_PORT
    .org ring0_stubs + STUBS_SIZE, HLT

    .section .note.GNU-stack, "", @progbits
