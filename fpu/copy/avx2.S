/* SPDX-License-Identifier: MIT */
/* The AVX2 kernels. */
#include "asm.inc"

#define NAME(x)   vfpu__avx2_##x
#define VEC       32
#define ROUND     128
#define A0        0
#define A1        1
#define A2        2
#define A3        3
#define B0        4
#define BANK_A    0, 1, 2, 3
#define BANK_B    4, 5, 6, 7
#define LINE_REGS 0, 1

.macro load reg, address:vararg
	vmovdqu \address, %ymm\reg
.endm

.macro store reg, address:vararg
	vmovdqu %ymm\reg, \address
.endm

.macro store_aligned reg, address:vararg
	vmovdqa %ymm\reg, \address
.endm

.macro store_nt reg, address:vararg
	vmovntdq %ymm\reg, \address
.endm

.macro zero reg
	vpxor %xmm\reg, %xmm\reg, %xmm\reg
.endm

.macro move_short
	cmp $16, %edx
	jae 70f
	move_tiny
	.p2align 4
70:	vmovdqu (%rsi), %xmm0
	vmovdqu -16(%rsi,%rdx), %xmm1
	vmovdqu %xmm0, (%rdi)
	vmovdqu %xmm1, -16(%rdi,%rdx)
	ret
.endm

/* Upper halves left in use would slow the caller's SSE code. */
.macro finish
	vzeroupper
	ret
.endm

#include "vector.inc"
#include "long.inc"
#include "pages.inc"
