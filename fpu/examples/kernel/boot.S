/* SPDX-License-Identifier: MIT */
/* From a Multiboot loader into long mode, and the interrupt entry. No FPU instruction here. */
#define MULTIBOOT_MAGIC 0x1badb002
#define HAS_ADDRESSES   0x10000 /* so the loader needs no ELF header */
#define TABLE           0x03    /* present, writable */
#define HUGE_PAGE       0x83
#define CR0_LONG_MODE   0x80000033 /* PG, NE, ET, MP, PE */
#define CR4_PAE_AND_SSE 0x620
#define APIC            0xfee00000
#define UNCACHED        0x18
#define STACK_SIZE      32768
#define MSR_EFER        0xc0000080
#define EFER_LME        0x100

/* From protected mode or from real mode. The caller then jumps to 64-bit code. */
.macro enable_long_mode
    mov $tables, %eax
    mov %eax, %cr3
    mov $CR4_PAE_AND_SSE, %eax
    mov %eax, %cr4
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_LME, %eax
    wrmsr
    mov $CR0_LONG_MODE, %eax
    mov %eax, %cr0
.endm

    .section .boot, "ax"
    .code32
header:
    .long MULTIBOOT_MAGIC, HAS_ADDRESSES, -(MULTIBOOT_MAGIC + HAS_ADDRESSES)
    .long header, header, data_end, bss_end, _start

    .globl _start
_start: /* Map the first 2 MiB and the APIC one to one. */
    movl $tables + 0x1000 + TABLE, tables
    movl $tables + 0x2000 + TABLE, tables + 0x1000
    movl $tables + 0x3000 + TABLE, tables + 0x1000 + 8 * (APIC >> 30)
    movl $HUGE_PAGE, tables + 0x2000
    movl $APIC + HUGE_PAGE + UNCACHED, tables + 0x3000 + 8 * (APIC >> 21 & 511)
    enable_long_mode
    lgdt gdt_pointer
    mov $stacks + STACK_SIZE, %esp
    ljmp $8, $start64

/* The second processor starts in a copy of this, below 1 MiB. */
    .code16
    .globl trampoline, trampoline_end
trampoline:
    lgdtl %cs:gdt_pointer - trampoline
    mov $stacks + 2 * STACK_SIZE, %esp
    enable_long_mode
    ljmpl $8, $start64
gdt_pointer:
    .word 2 * 8 - 1
    .long gdt
trampoline_end:

    .code64
start64:
    xor %eax, %eax
    mov %eax, %ss
    mov %esp, %esp
    call kernel_main

    .balign 8
gdt:
    .quad 0, 0x00af9b000000ffff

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
    call after_interrupt
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    pop %\register
    .endr
    iretq
.endm

    .text
    entry nm_entry, on_nm
    entry timer_entry, on_timer
    entry kick_entry, on_kick

    .globl spurious_entry
spurious_entry:
    iretq

    .bss
    .balign 4096
tables:
    .skip 4 * 4096
stacks:
    .skip 2 * STACK_SIZE

    .section .note.GNU-stack, "", @progbits
