/* SPDX-License-Identifier: MIT */
/*
 * Borrowing: the host takes the FPU while a context's state is live, for example to copy memory.
 *
 * It needs a native back end. Under KVM the kernel has already swapped the guest's registers out,
 * so there is nothing to borrow. Compile the code around a borrow with -mgeneral-regs-only.
 *
 * Borrows stack. An interrupt handler may begin one inside another, and ends it before it returns.
 * vfpu_cpu_switch() sets the outgoing context's borrows aside, as its caller does that context's
 * stack, and they go on when it is next switched in, on any vCPU. Those begun on an idle vCPU go on
 * when that vCPU is next idle. After the last borrow, call vfpu_cpu_enter() before the guest runs.
 *
 * `cpu` is always the vCPU that the caller is on now. If your scheduler can move it, hold that off
 * from finding `cpu` until the call returns, and find it again for vfpu_borrow_end().
 *
 * A borrow's struct and area belong to the library until it ends, and must not move.
 */
#ifndef VFPU_BORROW_H
#define VFPU_BORROW_H

#include <vfpu/vfpu.h>

VFPU_BEGIN_DECLS

/* Enough for the `area` of vfpu_borrow_begin() on every processor. Align it to 64 bytes. */
#define VFPU_BORROW_AREA_SIZE 2688

/* Needs no initialisation. */
struct vfpu_borrow {
    uint64_t opaque[64];
} __attribute__((aligned(64)));

/*
 * Lends the x87, vector and mask registers, with an empty x87 stack and default control words, but
 * not PKRU or the AMX tiles. The owner is saved, once for any run of borrows, and is restored when
 * its policy wants it. What the borrower leaves behind is wiped before a context runs beside it.
 *
 * `area` takes the borrower's registers if it is interrupted, and is untouched otherwise. With NULL
 * a full borrow inside this one, or a switch, fails with VFPU_EBUSY.
 *
 * After any error there is no borrow: take an integer path. VFPU_EBUSY: this call interrupted
 * another call on `cpu`, or a borrow with no area. VFPU_EUNSUPPORTED: the back end is not native.
 */
int vfpu_borrow_begin(struct vfpu_cpu *cpu, struct vfpu_borrow *borrow, void *area);

/*
 * Lends one or two of the vector registers 0 to 15, at their full width: bit N of `registers` names
 * register N. The owner stays the owner. Use only moves and integer operations, since MXCSR is
 * still the owner's, and never VZEROUPPER, which changes the other registers. Errors are as above.
 */
int vfpu_borrow_light(struct vfpu_cpu *cpu, struct vfpu_borrow *borrow, unsigned registers);

/* Ends a borrow of either kind. Fails with VFPU_ESTATE unless it is the innermost. */
int vfpu_borrow_end(struct vfpu_cpu *cpu, struct vfpu_borrow *borrow);

/* The innermost borrow, or NULL: the mark to keep beside a fault's recovery point. */
struct vfpu_borrow *vfpu_borrow_mark(const struct vfpu_cpu *cpu);

/*
 * Ends every borrow begun since `mark` was taken. Call it from the fault handler, while their
 * stack frames still stand. Fails with VFPU_ESTATE, and ends none, if `mark` itself has ended.
 */
int vfpu_borrow_unwind(struct vfpu_cpu *cpu, struct vfpu_borrow *mark);

VFPU_END_DECLS

#endif
