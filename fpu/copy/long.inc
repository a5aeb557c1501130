/* SPDX-License-Identifier: MIT */
/*
 * The kernels for long copies, and the automatic choice, for one register width. Include it after
 * vector.inc, and define as well:
 *
 *   LINE_REGS  as many of BANK_A as hold a cache line
 *   store_nt   a macro like store_aligned, which bypasses the cache
 */

#define PAGE           4096
#define QUARTER        (PAGE / 4)
#define PREFETCH_AHEAD 512

	.hidden vfpu__copy_choose_from, vfpu__copy_form, vfpu__rep_move

/* vfpu_memmove() itself: the same as move, until the size is one at which there is a choice. */
function NAME(auto)
	move_unrolled
	cmp vfpu__copy_choose_from(%rip), %rdx
	jae 9f
	move_looped
9:	save %rdi
	save %rsi
	save %rdx
	call vfpu__copy_form
	restore %rdx
	restore %rsi
	restore %rdi
	test %eax, %eax
	js vfpu__rep_move
	jz NAME(move)
	cmp $1, %eax			/* FORM_SPLIT */
	je NAME(split)
	jmp NAME(nt_prefetch)
end NAME(auto)

.macro prefetch_round base
	.set .Lahead, PREFETCH_AHEAD
	.rept ROUND / LINE
	prefetcht0 .Lahead\base
	.set .Lahead, .Lahead + LINE
	.endr
.endm

.macro copy_round op, from, to
	each load, 0, "\from", BANK_A
	each \op, 0, "\to", BANK_A
.endm

/*
 * Copies two halves side by side, storing whole lines with `op`, and returns. The hardware
 * prefetcher runs only so far ahead of each stream, so two keep more lines on their way from memory.
 *
 * If one half's place in its page is near the other's, in src or in dst, they fight over cache sets
 * and store buffers, and can lose half their speed. So the halves are whole pages and one or two
 * quarters apart, whichever is further from dst - src, and a plain loop copies what that leaves.
 */
.macro copy_halves op, fence=, prefetch=0
	cmp $2 * ROUND, %rdx
	jbe NAME(move)
	if_overlap NAME(move)
	mov %rdi, %rax
	mark_last_round
	each load, 0, "(%rsi)", LINE_REGS
	each store, 0, "(%rdi)", LINE_REGS
	or $LINE - 1, %rdi
	inc %rdi
	lea (%rdi,%rcx), %rsi

	lea ROUND(%r8), %r9
	sub %rdi, %r9
	shr %r9				/* half of what is left */
	add $QUARTER / 2, %ecx
	and $QUARTER, %ecx
	add $QUARTER, %ecx
	sub %rcx, %r9
	jb 2f
	and $-PAGE, %r9
	add %r9, %rcx			/* how far apart the halves are */
	lea (%rdi,%rcx), %r9
	.p2align 6
1:
	.if \prefetch
	prefetch_round "(%rsi)"
	prefetch_round "(%rsi,%rcx)"
	.endif
	copy_round \op, "(%rsi)", "(%rdi)"
	copy_round \op, "(%rsi,%rcx)", "(%rdi,%rcx)"
	next_round 1b, %r9
	add %rcx, %rsi
	add %rcx, %rdi
	cmp %r8, %rdi
	jae 3f
	.p2align 4
2:	copy_round \op, "(%rsi)", "(%rdi)"
	next_round 2b
3:	\fence
	copy_round store, "(%rdx)", "(%r8)"
	finish
.endm

function NAME(split)
	copy_halves store_aligned
end NAME(split)

function NAME(nt)
	copy_halves store_nt, sfence
end NAME(nt)

function NAME(nt_prefetch)
	copy_halves store_nt, sfence, 1
end NAME(nt_prefetch)
