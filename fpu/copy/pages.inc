/* SPDX-License-Identifier: MIT */
/*
 * Page copy and page zero for one register width. Include it after long.inc, with a macro `zero`
 * that clears the register whose number it takes.
 *
 * The size is whole pages, at least one, and a NULL src means zeros. These change registers 0 and 1
 * alone, and do not `finish`, so that a light borrow is enough for them.
 */

.macro copy_by_pairs op, from, to
	.set .Lpair, 0
	.rept ROUND / (2 * VEC)
	each load, .Lpair, "\from", 0, 1
	each \op, .Lpair, "\to", 0, 1
	.set .Lpair, .Lpair + 2 * VEC
	.endr
.endm

.macro store_zeros op, to
	.set .Lat, 0
	.rept ROUND / VEC
	\op 0, .Lat\to
	.set .Lat, .Lat + VEC
	.endr
.endm

/* With `halves`, as copy_halves does: they are an odd number of quarter pages apart. */
.macro fill_pages op, halves, fence=, prefetch=0
	lea (%rdi,%rdx), %r8
	.if \halves
	shr %rdx
	sub $QUARTER, %rdx
	lea (%rdi,%rdx), %r9
	.endif
	test %rsi, %rsi
	jz 3f

	.if \halves
	.p2align 5
1:
	.if \prefetch
	prefetch_round "(%rsi)"
	prefetch_round "(%rsi,%rdx)"
	.endif
	copy_by_pairs \op, "(%rsi)", "(%rdi)"
	copy_by_pairs \op, "(%rsi,%rdx)", "(%rdi,%rdx)"
	next_round 1b, %r9
	add %rdx, %rsi
	add %rdx, %rdi
	.endif
	.p2align 5
2:	copy_by_pairs \op, "(%rsi)", "(%rdi)"
	next_round 2b
	\fence
	ret

3:	zero 0
	.if \halves
	.p2align 5
4:	store_zeros \op, "(%rdi)"
	store_zeros \op, "(%rdi,%rdx)"
	next_round 4b, %r9
	add %rdx, %rdi
	.endif
	.p2align 5
5:	store_zeros \op, "(%rdi)"
	next_round 5b
	\fence
	ret
.endm

function NAME(pages)
	fill_pages store_aligned, 0
end NAME(pages)

function NAME(pages_split)
	fill_pages store_aligned, 1
end NAME(pages_split)

function NAME(pages_nt)
	fill_pages store_nt, 1, sfence, 1
end NAME(pages_nt)
