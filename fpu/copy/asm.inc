/* SPDX-License-Identifier: MIT */
/* What every kernel's assembly shares. Arguments: %rdi = dst, %rsi = src, %rdx = size. */
#if defined(__CET__) && !defined(__KERNEL__)
#include <cet.h> /* also marks the object as fit for CET */
#elif defined(__CET__) && __CET__ & 1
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
	.hidden vfpu__copy_alias_mask, vfpu__copy_choose_from, vfpu__copy_chosen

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

/* Moves from `width` to twice `width` bytes, as a first and a last piece, and returns. */
.macro move_ends op, width, first, last
	\op (%rsi), \first
	\op -\width(%rsi,%rdx), \last
	\op \first, (%rdi)
	\op \last, -\width(%rdi,%rdx)
	ret
.endm

.macro move_once op, reg
	\op (%rsi), \reg
	\op \reg, (%rdi)
	ret
.endm

/*
 * Moves up to 16 bytes, and returns. A value of 2, 4 or 8 bytes is loaded once and stored once: a
 * second store could undo what a guest wrote after it saw the first.
 */
.macro move_tiny
	cmp $8, %edx
	jb 81f
	je 80f
	move_ends mov, 8, %rcx, %rsi
80:	move_once mov, %rcx
81:	cmp $4, %edx
	jb 83f
	je 82f
	move_ends mov, 4, %ecx, %esi
82:	move_once mov, %ecx
83:	cmp $2, %edx
	jb 85f
	je 84f
	move_ends mov, 2, %cx, %si
84:	move_once mov, %cx
85:	test %edx, %edx
	jz 86f
	move_once mov, %cl
86:	ret
.endm
