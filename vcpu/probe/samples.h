/*
 * The code that the probe runs, from samples.S. Each sample ends in `syscall`. RBX points at a page
 * of data, RDI holds an argument, and other registers start as zero.
 */
#ifndef VCPU_SAMPLES_H
#define VCPU_SAMPLES_H

#define SAMPLE_SIZE 16 /* of those that start with an FPU instruction */

#define LOOP_SAVE    1 /* what sample_kernel_loop does in each turn, in R8 */
#define LOOP_RESTORE 2
#define LOOP_SET_TS  3

#ifndef __ASSEMBLER__
#include <stdint.h>

extern const uint8_t samples_start[], samples_end[];

/* These groups follow one another. The processor may lack the last samples of the last two. */
extern const uint8_t samples_guarded[], samples_leaky[], samples_fpu_end[];

extern const uint8_t sample_loop[];     /* one SSE instruction and `syscall`, for ever */
extern const uint8_t sample_identify[]; /* R8 is XCR0; R9 is CPUID 1's ECX, and R10 leaf 7's EBX */
extern const uint8_t sample_misaligned[]; /* a processor raises #GP */

/* Each exchanges a register of its component with the argument, and leaves the old value in RAX. */
extern const uint8_t sample_swap_avx[], sample_swap_avx512[], sample_swap_pkru[];
extern const uint8_t sample_swap_tile_config[], sample_use_tiles[];

/* Enters ring 0 RDI times, and uses the FPU after each. It needs the two handlers. */
extern const uint8_t sample_kernel_loop[], handler_overflow[], handler_no_fpu[];
#endif

#endif
