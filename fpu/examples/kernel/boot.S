/* SPDX-License-Identifier: MIT */
/* From a Multiboot loader into long mode, and the interrupt entry. No FPU instruction here. */
#define MULTIBOOT_MAGIC 0x1badb002
#define HAS_ADDRESSES   0x10000 /* so the loader needs no ELF header */
#define TABLE           0x03    /* present, writable */
#define HUGE_PAGE       0x83
#define CR0_PG_NE_MP    0x80000022
#define CR4_PAE_AND_SSE 0x620
#define MSR_EFER        0xc0000080
#define EFER_LME        0x100

    .section .boot, "ax"
    .code32
header:
    .long MULTIBOOT_MAGIC, HAS_ADDRESSES, -(MULTIBOOT_MAGIC + HAS_ADDRESSES)
    .long header, header, data_end, bss_end, _start

    .globl _start
_start: /* Map the first 2 MiB one to one. */
    movl $tables + 0x1000 + TABLE, tables
    movl $tables + 0x2000 + TABLE, tables + 0x1000
    movl $HUGE_PAGE, tables + 0x2000
    mov $tables, %eax
    mov %eax, %cr3
    mov $CR4_PAE_AND_SSE, %eax
    mov %eax, %cr4
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_LME, %eax
    wrmsr
    mov %cr0, %eax
    or $CR0_PG_NE_MP, %eax
    mov %eax, %cr0
    lgdt gdt_pointer
    ljmp $8, $1f

    .code64
1:  xor %eax, %eax
    mov %eax, %ss
    mov $stack_top, %esp
    call kernel_main

    .balign 8
gdt:
    .quad 0, 0x00af9b000000ffff
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .long gdt

/* Pushes a struct frame, and returns to whichever frame the handler gives back. */
.macro entry name, handler
    .globl \name
\name:
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, %rdi
    call \handler
    mov %rax, %rsp
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    pop %\register
    .endr
    iretq
.endm

    .text
    entry nm_entry, on_nm
    entry timer_entry, on_timer

    .bss
    .balign 4096
tables:
    .skip 3 * 4096
    .skip 32768
stack_top:

    .section .note.GNU-stack, "", @progbits
