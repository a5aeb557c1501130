/* SPDX-License-Identifier: MIT */
/* The kernels that touch no FPU register. */
#include "asm.inc"

#define WORD   8
#define ROUND  32
#define NT_MIN (4 * LINE)

.macro load_round base, offset=0
	mov \offset\base, %r8
	mov \offset+8\base, %r9
	mov \offset+16\base, %r10
	mov \offset+24\base, %r11
.endm

.macro store_round op, base, offset=0
	\op %r8, \offset\base
	\op %r9, \offset+8\base
	\op %r10, \offset+16\base
	\op %r11, \offset+24\base
.endm

.macro copy_line op, from, to
	load_round "\from"
	store_round \op, "\to"
	load_round "\from", ROUND
	store_round \op, "\to", ROUND
.endm

function vfpu__integer_move
	mov %rdi, %rax
	cmp $2 * WORD, %rdx
	ja 1f
	move_tiny
1:	cmp $ROUND, %rdx
	ja 2f
	mov (%rsi), %r8
	mov WORD(%rsi), %r9
	mov -2 * WORD(%rsi,%rdx), %r10
	mov -WORD(%rsi,%rdx), %r11
	mov %r8, (%rdi)
	mov %r9, WORD(%rdi)
	mov %r10, -2 * WORD(%rdi,%rdx)
	mov %r11, -WORD(%rdi,%rdx)
	ret

	/* The first and last words wait on the stack, while aligned words fill the middle. */
2:	save (%rsi)
	save -WORD(%rsi,%rdx)
	sub %rdi, %rsi			/* from here on, src is at (%rdi,%rsi) */
	mov %rsi, %rcx
	add %rdx, %rcx
	jc 5f				/* dst starts inside src */
	lea -ROUND(%rdi,%rdx), %rcx
	add $WORD, %rdi
	and $-WORD, %rdi
	cmp %rcx, %rdi
	ja 31f
	.p2align 4
3:	load_round "(%rdi,%rsi)"
	store_round mov, "(%rdi)"
	add $ROUND, %rdi
	cmp %rcx, %rdi
	jbe 3b
31:	add $ROUND - WORD, %rcx
	jmp 41f
4:	mov (%rdi,%rsi), %r8
	mov %r8, (%rdi)
	add $WORD, %rdi
41:	cmp %rcx, %rdi
	jb 4b
	jmp 8f

5:	lea -ROUND - 1(%rdi,%rdx), %rdi
	and $-WORD, %rdi
	cmp %rax, %rdi
	jb 61f
	.p2align 4
6:	load_round "(%rdi,%rsi)"
	store_round mov, "(%rdi)"
	sub $ROUND, %rdi
	cmp %rax, %rdi
	jae 6b
61:	add $ROUND - WORD, %rdi
	jmp 71f
7:	mov (%rdi,%rsi), %r8
	mov %r8, (%rdi)
	sub $WORD, %rdi
71:	cmp %rax, %rdi
	ja 7b

8:	restore %r8
	restore %r9
	mov %r8, -WORD(%rax,%rdx)
	mov %r9, (%rax)
	ret
end vfpu__integer_move

/* Whole lines of dst bypass the cache. The pieces at each end do not. */
function vfpu__integer_nt
	cmp $NT_MIN, %rdx
	jb vfpu__integer_move
	if_overlap vfpu__integer_move
	mov %rdi, %rax
	lea -LINE(%rdi,%rdx), %rdx	/* where the last line's worth goes */
	copy_line mov, "(%rsi)", "(%rdi)"
	add $LINE, %rdi
	and $-LINE, %rdi
	.p2align 4
1:	copy_line movnti, "(%rdi,%rcx)", "(%rdi)"
	add $LINE, %rdi
	cmp %rdx, %rdi
	jb 1b
	sfence
	copy_line mov, "(%rdx,%rcx)", "(%rdx)"
	ret
end vfpu__integer_nt

/* Microcode copies only upward at speed, and only between ranges that are well apart. */
function vfpu__rep_move
	cmp $2 * WORD, %rdx
	jbe vfpu__integer_move
	if_overlap vfpu__integer_move
	mov %rdi, %rax
	mov %rdx, %rcx
	test $LINE - 1, %dil
	jz 1f
	cmp $4 * LINE, %rdx
	jb 1f
	/* It is faster when it starts on a line of dst. */
	copy_line mov, "(%rsi)", "(%rdi)"
	or $-LINE, %rdi			/* minus the bytes up to that line */
	add %rdi, %rcx
	sub %rdi, %rsi
	neg %rdi
	add %rax, %rdi
1:	rep movsb
	ret
end vfpu__rep_move

/* Whole pages; a NULL src means zeros. */
function vfpu__rep_pages
	mov %rdx, %rcx
	shr $3, %rcx
	test %rsi, %rsi
	jz 1f
	rep movsq
	ret
1:	xor %eax, %eax
	rep stosq
	ret
end vfpu__rep_pages
