/* SPDX-License-Identifier: MIT */
/*
 * The body of the kernels for one register width. The file that includes it defines:
 *
 *   NAME(x)         the symbol for entry point x
 *   VEC             the bytes in a register
 *   BANK_A, BANK_B  two lists of register numbers; one round of a loop moves one bank
 *   ROUND           the bytes in a bank
 *   A0, A1, ..., B0 the members of the banks
 *   load, store, store_aligned  macros that take a register number and an address
 *   move_short      a macro that moves up to VEC bytes, and returns
 *   finish          a macro that leaves the registers as C code expects, and returns
 *
 * Overlap is safe because no byte is stored over before it is loaded. A short move loads everything
 * first. A loop over ranges that overlap holds its far end in BANK_B, and stores that last.
 */

	.hidden vfpu__copy_alias_mask

/* Applies `op` to each register, at consecutive addresses. */
.macro each op, offset, base, regs:vararg
	.set .Lat, \offset
	.irp reg, \regs
	\op \reg, .Lat\base
	.set .Lat, .Lat + VEC
	.endr
.endm

/* Moves up to two rounds with no loop, and returns. Goes on to what follows for more. */
.macro move_unrolled
	mov %rdi, %rax
	cmp $VEC, %rdx
#if VEC > 8
	jb 1f
#else
	jbe 1f				/* 8 bytes are stored once: see move_tiny */
#endif
	cmp $2 * VEC, %rdx
	ja 2f
	load A0, (%rsi)
	load A1, -VEC(%rsi,%rdx)
	store A0, (%rdi)
	store A1, -VEC(%rdi,%rdx)
	finish
1:	move_short
	.p2align 4
2:	cmp $2 * ROUND, %rdx
	ja 5f
	cmp $4 * VEC, %rdx
	ja 3f
	each load, 0, "(%rsi)", A0, A1
	each load, -2*VEC, "(%rsi,%rdx)", A2, A3
	each store, 0, "(%rdi)", A0, A1
	each store, -2*VEC, "(%rdi,%rdx)", A2, A3
	finish
	.p2align 4
3:
#if ROUND > 4 * VEC
	cmp $ROUND, %rdx
	ja 4f
	each load, 0, "(%rsi)", A0, A1, A2, A3
	each load, -4*VEC, "(%rsi,%rdx)", A4, A5, A6, A7
	each store, 0, "(%rdi)", A0, A1, A2, A3
	each store, -4*VEC, "(%rdi,%rdx)", A4, A5, A6, A7
	finish
#endif
4:	each load, 0, "(%rsi)", BANK_A
	each load, -ROUND, "(%rsi,%rdx)", BANK_B
	each store, 0, "(%rdi)", BANK_A
	each store, -ROUND, "(%rdi,%rdx)", BANK_B
	finish
	.p2align 4
5:
.endm

/* Points %r8 and %rdx at the last round of dst and src. */
.macro mark_last_round
	lea -ROUND(%rdi,%rdx), %r8
	lea -ROUND(%rsi,%rdx), %rdx
.endm

.macro next_round again, limit=%r8
	sub $-ROUND, %rsi		/* -128 has a shorter encoding than 128 */
	sub $-ROUND, %rdi
	cmp \limit, %rdi
	jb \again
.endm

/*
 * Moves more than two rounds, and returns. All stores but the first and the last are aligned, since
 * one that is not costs double, and one that crosses a page as much as several rounds.
 */
.macro move_looped
	mov %rdi, %rcx
	sub %rsi, %rcx
	lea (%rcx,%rdx), %r8
	lea (%rdx,%rdx), %r9
	cmp %r9, %r8
	jb NAME(overlapping)		/* -size <= dst - src < size */
	test %ecx, vfpu__copy_alias_mask(%rip)
	jz NAME(down)
	load A0, (%rsi)
	store A0, (%rdi)
	lea -ROUND - 1(%rdi,%rdx), %r8
	and $-VEC, %r8			/* where the last round goes */
	or $VEC - 1, %rdi
	inc %rdi
	lea -VEC(%rsi,%rdx), %r9
	mov %rdi, %rsi
	sub %rcx, %rsi
	.p2align 4
1:	each load, 0, "(%rsi)", BANK_A
	each store_aligned, 0, "(%rdi)", BANK_A
	next_round 1b
	mov %r8, %rsi
	sub %rcx, %rsi
	each load, 0, "(%rsi)", BANK_A
	load B0, (%r9)
	each store_aligned, 0, "(%r8)", BANK_A
	store B0, -VEC(%rax,%rdx)
	finish
.endm

function NAME(move)
	move_unrolled
	move_looped
end NAME(move)

/* In these two, %rcx is dst - src. They are functions, since Linux's objtool wants jumps to reach one. */
function NAME(overlapping)
	test %rcx, %rcx
	jns NAME(down)
	load B0, (%rsi)
	mark_last_round
	or $VEC - 1, %rdi
	inc %rdi
	mov %rdi, %rsi
	sub %rcx, %rsi
	each load, 0, "(%rsi)", BANK_A
	store B0, (%rax)
	each load, 0, "(%rdx)", BANK_B
	jmp 2f
	.p2align 5
1:	each load, 0, "(%rsi)", BANK_A
2:	each store_aligned, 0, "(%rdi)", BANK_A
	next_round 1b
	each store, 0, "(%r8)", BANK_B
	finish
end NAME(overlapping)

function NAME(down)
	load B0, -VEC(%rsi,%rdx)
	mov %rsi, %r8
	lea -ROUND - 1(%rdi,%rdx), %rdi
	and $-VEC, %rdi
	mov %rdi, %rsi
	sub %rcx, %rsi
	each load, 0, "(%rsi)", BANK_A
	store B0, -VEC(%rax,%rdx)
	each load, 0, "(%r8)", BANK_B
	jmp 2f
	.p2align 5
1:	each load, 0, "(%rsi)", BANK_A
2:	each store_aligned, 0, "(%rdi)", BANK_A
	add $-ROUND, %rsi
	add $-ROUND, %rdi
	cmp %rax, %rdi
	ja 1b
	each store, 0, "(%rax)", BANK_B
	finish
end NAME(down)
