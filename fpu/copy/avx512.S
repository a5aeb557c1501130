/* SPDX-License-Identifier: MIT */
/* The AVX-512 kernels. SSE code cannot see registers 16 and up, so they need no vzeroupper. */
#include "asm.inc"

#define NAME(x)   vfpu__avx512_##x
#define VEC       64
#define ROUND     256
#define A0        16
#define A1        17
#define A2        18
#define A3        19
#define B0        20
#define BANK_A    16, 17, 18, 19
#define BANK_B    20, 21, 22, 23
#define LINE_REGS 16

.macro load reg, address:vararg
	vmovdqu64 \address, %zmm\reg
.endm

.macro store reg, address:vararg
	vmovdqu64 %zmm\reg, \address
.endm

.macro store_aligned reg, address:vararg
	vmovdqa64 %zmm\reg, \address
.endm

.macro store_nt reg, address:vararg
	vmovntdq %zmm\reg, \address
.endm

.macro zero reg
	vpxor %xmm\reg, %xmm\reg, %xmm\reg
.endm

/* Not a masked move: no manual promises that one keeps a value whole. */
.macro move_short
	cmp $16, %edx
	jae 70f
	move_tiny

	/* Two pieces from each end. Below 32 bytes, the inner ones repeat the outer ones. */
	.p2align 4
70:	mov %edx, %ecx
	and $32, %ecx
	shr %ecx
	lea -16(%rdx), %r8
	sub %rcx, %r8
	vmovdqu (%rsi), %xmm0
	vmovdqu (%rsi,%rcx), %xmm1
	vmovdqu (%rsi,%r8), %xmm2
	vmovdqu -16(%rsi,%rdx), %xmm3
	vmovdqu %xmm0, (%rdi)
	vmovdqu %xmm1, (%rdi,%rcx)
	vmovdqu %xmm2, (%rdi,%r8)
	vmovdqu %xmm3, -16(%rdi,%rdx)
	ret
.endm

.macro finish
	ret
.endm

#include "vector.inc"
#include "long.inc"
#include "pages.inc"
