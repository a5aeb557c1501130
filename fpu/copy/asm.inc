/* SPDX-License-Identifier: MIT */
/* What every kernel's assembly shares. Arguments: %rdi = dst, %rsi = src, %rdx = size. */
#if defined(__CET__) && !defined(__KERNEL__)
#include <cet.h> /* also marks the object as fit for CET */
#elif defined(CONFIG_X86_KERNEL_IBT) /* Kbuild gives assembly no -fcf-protection */
#define _CET_ENDBR endbr64
#else
#define _CET_ENDBR
#endif

/* No macro tells of -mfunction-return=thunk-extern, so the build does. This stands in for each ret. */
#if defined(VFPU_RETURN_THUNK) || defined(CONFIG_RETHUNK) || defined(CONFIG_MITIGATION_RETHUNK)
.macro ret
	jmp __x86_return_thunk
.endm
#endif

#define LINE 64

	.section .note.GNU-stack, "", @progbits
	.text

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
	.p2align 6
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro save from:vararg
	pushq \from
	.cfi_adjust_cfa_offset 8
.endm

.macro restore place
	pop \place
	.cfi_adjust_cfa_offset -8
.endm

/* Jumps if the two ranges share a byte. If not, leaves src - dst in %rcx. */
.macro if_overlap target
	mov %rdi, %rcx
	sub %rsi, %rcx
	cmp %rdx, %rcx
	jb \target
	neg %rcx
	cmp %rdx, %rcx
	jb \target
.endm

/*
 * The sizes of short copies are hard to predict, and a missed branch costs more than a whole copy.
 * So the macros below make the same moves for a range of sizes, and divert those that are not
 * needed: such a move loads the return address, and stores it below the stack pointer. Nothing reads
 * that back, so it needs no red zone.
 */
.macro divert_if_zero from, to
	cmovz %rsp, \from
	cmovz %r10, \to
.endm

/*
 * Moves up to 16 bytes, and returns. A value of 2, 4 or 8 bytes is loaded once and stored once: a
 * second store could undo what a guest wrote after it saw the first.
 */
.macro move_tiny
	lea -8(%rsp), %r10
	cmp $8, %edx
	jb 80f
	/* The first 8 bytes, and the last 8 unless they are the same. */
	lea -8(%rsi,%rdx), %r8
	lea -8(%rdi,%rdx), %r9
	divert_if_zero %r8, %r9
	mov (%rsi), %rcx
	mov (%r8), %rsi
	mov %rcx, (%rdi)
	mov %rsi, (%r9)
	ret

	/* A piece for each bit of the size: 4 bytes at the start, then 2, and 1 at the end. */
	.p2align 4
80:	lea -1(%rsi,%rdx), %r8
	lea -1(%rdi,%rdx), %r9
	test $1, %dl
	divert_if_zero %r8, %r9
	movzbl (%r8), %ecx
	mov %rsi, %r8
	mov %rdi, %r11
	test $2, %dl
	divert_if_zero %r8, %r11
	and $4, %edx
	divert_if_zero %rsi, %rdi
	movzwl (%r8,%rdx), %r8d
	mov (%rsi), %esi
	mov %cl, (%r9)
	mov %r8w, (%r11,%rdx)
	mov %esi, (%rdi)
	ret
.endm
