/* SPDX-License-Identifier: MIT */
/* Copies for hosts where a guest's state may be live in the registers. */
#include "../core/freestanding.h"

#include <vfpu/borrow.h>

#include "choice.h"

#define PAGE_REGISTERS 0x3 /* 0 and 1 */

static uintptr_t distance_of(const struct vfpu_copy *copy)
{
    return (uintptr_t)copy->dst - (uintptr_t)copy->src;
}

/* Bytes that would go by `rep movs` anyway gain nothing from a borrow. */
static bool worth_borrowing(const struct copy_tuning *tuning, const struct vfpu_copy *list,
                            size_t count)
{
    size_t wanted = tuning->borrow_from;

    for (const struct vfpu_copy *copy = list; count > 0; copy++, count--) {
        if (copy_choose(tuning, distance_of(copy), copy->size) == KERNEL_REP)
            continue;
        if (copy->size >= wanted)
            return true;
        wanted -= copy->size;
    }
    return false;
}

static int give_back(struct vfpu_cpu *cpu, struct vfpu_borrow *borrow)
{
    int error = vfpu_borrow_end(cpu, borrow);

    return error ? error : 1;
}

int vfpu_cpu_copy(struct vfpu_cpu *cpu, const struct vfpu_copy *list, size_t count, void *area)
{
    struct copy_tuning tuning = vfpu__copy_tuning();
    struct vfpu_borrow borrow;
    bool borrowed =
        cpu && worth_borrowing(&tuning, list, count) && vfpu_borrow_begin(cpu, &borrow, area) == 0;

    for (const struct vfpu_copy *copy = list; count > 0; copy++, count--) {
        unsigned kernel = borrowed ? copy_choose(&tuning, distance_of(copy), copy->size)
                                   : copy_choose_integer(&tuning, distance_of(copy), copy->size);

        vfpu__copy_kernels[kernel].move(copy->dst, copy->src, copy->size);
    }
    return borrowed ? give_back(cpu, &borrow) : 0;
}

static int fill_pages(struct vfpu_cpu *cpu, void *dst, const void *src, size_t count)
{
    struct copy_tuning tuning = vfpu__copy_tuning();
    size_t size = count * VFPU_PAGE_SIZE;
    unsigned kernel = copy_choose_pages(&tuning, size);
    struct vfpu_borrow borrow;
    bool borrowed;

    if (count == 0)
        return 0;
    borrowed = cpu && kernel != KERNEL_REP && size >= tuning.borrow_from / 2 &&
               vfpu_borrow_light(cpu, &borrow, PAGE_REGISTERS) == 0;
    vfpu__copy_kernels[borrowed ? kernel : KERNEL_REP].pages(dst, src, size);
    return borrowed ? give_back(cpu, &borrow) : 0;
}

int vfpu_cpu_copy_pages(struct vfpu_cpu *cpu, void *dst, const void *src, size_t count)
{
    return fill_pages(cpu, dst, src, count);
}

int vfpu_cpu_zero_pages(struct vfpu_cpu *cpu, void *dst, size_t count)
{
    return fill_pages(cpu, dst, NULL, count);
}
