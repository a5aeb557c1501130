/* SPDX-License-Identifier: MIT */
/* The MMX kernel: a baseline for benchmarks, never chosen. */
#include "asm.inc"

#define NAME(x)   vfpu__mmx_##x
#define VEC       8
#define ROUND     32
#define A0        0
#define A1        1
#define A2        2
#define A3        3
#define B0        4
#define BANK_A    0, 1, 2, 3
#define BANK_B    4, 5, 6, 7

.macro load reg, address:vararg
	movq \address, %mm\reg
.endm

.macro store reg, address:vararg
	movq %mm\reg, \address
.endm

.macro store_aligned reg, address:vararg
	movq %mm\reg, \address
.endm

.macro move_short
	move_tiny
.endm

.macro finish
	emms
	ret
.endm

#include "vector.inc"
