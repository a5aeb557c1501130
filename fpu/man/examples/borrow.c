/* SPDX-License-Identifier: MIT */
/* Compile with -mgeneral-regs-only. The borrow is in the task, and not on a small stack. */
#include <vfpu/borrow.h>

struct task {
    struct vfpu_context fpu;
    struct vfpu_borrow borrow;
    _Alignas(64) char borrow_area[VFPU_BORROW_AREA_SIZE];
};

struct vfpu_cpu *this_cpu(void);
unsigned sum_with_vectors(const void *packet), sum_with_integers(const void *packet);

unsigned checksum(struct task *task, const void *packet)
{
    if (vfpu_borrow_begin(this_cpu(), &task->borrow, task->borrow_area))
        return sum_with_integers(packet);

    unsigned sum = sum_with_vectors(packet);

    vfpu_borrow_end(this_cpu(), &task->borrow);
    return sum;
}
