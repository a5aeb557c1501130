/* SPDX-License-Identifier: MIT */
/* The SSE kernels, eight registers a round. Every x86-64 processor has them. */
#include "asm.inc"

#define NAME(x)   vfpu__sse_##x
#define VEC       16
#define ROUND     128
#define A0        0
#define A1        1
#define A2        2
#define A3        3
#define A4        4
#define A5        5
#define A6        6
#define A7        7
#define B0        8
#define BANK_A    0, 1, 2, 3, 4, 5, 6, 7
#define BANK_B    8, 9, 10, 11, 12, 13, 14, 15
#define LINE_REGS 0, 1, 2, 3

.macro load reg, address:vararg
	movups \address, %xmm\reg
.endm

.macro store reg, address:vararg
	movups %xmm\reg, \address
.endm

.macro store_aligned reg, address:vararg
	movaps %xmm\reg, \address
.endm

.macro store_nt reg, address:vararg
	movntps %xmm\reg, \address
.endm

.macro zero reg
	xorps %xmm\reg, %xmm\reg
.endm

.macro move_short
	move_tiny
.endm

.macro finish
	ret
.endm

#include "vector.inc"
#include "long.inc"
#include "pages.inc"
