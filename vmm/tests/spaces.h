/* Address spaces in a real VM, in which nothing runs. */
#ifndef VMM_TESTS_SPACES_H
#define VMM_TESTS_SPACES_H

#include <errno.h>
#include <sys/mman.h>
#include <vfpu/copy.h>

#include "vcpu/tests/unit.h"
#include "vmm/mm/access.h"

#define RW (PROT_READ | PROT_WRITE)

static struct host host;
static struct vm vm;
static struct memory memory;
static struct budget budget;
static uint64_t copied[VFPU_COPY_KERNELS_MAX];

static inline struct space *first_space(uint64_t limit)
{
    struct failure failure;

    test_need_kvm();
    assert_ok(host_open(&host, FEATURES_HOST, &failure) && vm_create(&vm, &host, 1, &failure));
    memory_init(&memory, &vm, copied);
    memory.patches = PATCHES_ALL;
    budget.limit = limit;

    struct space *space = space_create(&memory, &budget);

    ck_assert_ptr_nonnull(space);
    return space;
}

static inline uint64_t bytes_copied(void)
{
    uint64_t total = 0;

    for (size_t i = 0; i < COUNT_OF(copied); i++)
        total += copied[i];
    return total;
}

#endif
