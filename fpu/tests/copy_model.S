/* SPDX-License-Identifier: MIT */
/*
 * The kernels' body with AVX-512's geometry, for hosts without AVX-512. Each 64-byte register is a
 * place in memory, and an aligned store that is not aligned faults, as the real one would.
 */
#include "fpu/copy/asm.inc"

#define NAME(x)   copy_model_##x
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

	.local registers
	.comm registers, 32 * VEC, VEC

/* As with the instructions that they stand for, the flags are unchanged. */
.macro load reg, address:vararg
	lea \address, %r11
	.irp at, 0, 16, 32, 48
	movups \at(%r11), %xmm0
	movaps %xmm0, registers + \reg * VEC + \at(%rip)
	.endr
.endm

.macro store reg, address:vararg
	lea \address, %r11
	.irp at, 0, 16, 32, 48
	movaps registers + \reg * VEC + \at(%rip), %xmm0
	movups %xmm0, \at(%r11)
	.endr
.endm

.macro store_aligned reg, address:vararg
	store \reg, \address
	movzbl %r11b, %r11d
	lea alignments(%rip), %r10
	mov (%r10,%r11,8), %r10
	mov (%r10), %r10
.endm

.macro store_nt reg, address:vararg
	store_aligned \reg, \address
.endm

.macro zero reg
	xorps %xmm0, %xmm0
	.irp at, 0, 16, 32, 48
	movaps %xmm0, registers + \reg * VEC + \at(%rip)
	.endr
.endm

.macro move_short
	jmp vfpu__sse_move
.endm

.macro finish
	ret
.endm

#include "fpu/copy/vector.inc"
#include "fpu/copy/long.inc"
#include "fpu/copy/pages.inc"

/* For each low byte of an address, a pointer that is null unless the address is aligned. */
	.data
	.p2align 3
alignments:
	.rept 256 / VEC
	.quad registers
	.fill VEC - 1, 8, 0
	.endr
