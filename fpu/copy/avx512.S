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

.macro move_short
	cmp $32, %edx
	jb 70f
	move_ends vmovdqu64, 32, %ymm16, %ymm17
70:	cmp $16, %edx
	jbe 71f
	move_ends vmovdqu, 16, %xmm0, %xmm1
71:	move_tiny
.endm

.macro finish
	ret
.endm

#include "vector.inc"
#include "long.inc"
#include "pages.inc"
