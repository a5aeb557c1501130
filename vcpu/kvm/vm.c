#include "vcpu/kvm/vm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vcpu/kvm/ring0.h"

#define PHYSICAL_MAX (4 * TIB)
#define PHYSICAL_MIN (64 * MIB)
#define SLOT_MIN     (32 * MIB)
#define SLOT_MAX     (4 * GIB)
#define SLOTS_LEAST  32 /* for a kernel that does not say */
/* The APIC and KVM's private slots lie here. */
#define HOLE_START (3 * GIB)
#define HOLE_END   (4 * GIB)
/* KVM's own cap, 2% of the slots' pages, makes many small address spaces thrash. */
#define SHADOW_PAGES (GIB / PAGE)

#define HOST_RIGHTS (PROT_READ | PROT_WRITE)
#define UNTOUCHED   (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static bool set_slot(const struct vm *vm, uint32_t slot, uint64_t physical, uint64_t size)
{
    struct kvm_userspace_memory_region region = {
        .slot = slot,
        .guest_phys_addr = physical,
        .memory_size = size,
        .userspace_addr = (uintptr_t)vm_at(vm, physical),
    };

    return ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &region) == 0;
}

static uint64_t next_address(const struct vm *vm, uint64_t size)
{
    return vm->top < HOLE_END && vm->top + size > HOLE_START ? HOLE_END : vm->top;
}

static bool name_shortage(struct vm *vm)
{
    if (vm->slots == vm->slot_limit)
        snprintf(vm->shortage, sizeof(vm->shortage),
                 "this host's KVM has only %" PRIu32 " memory slots", vm->slot_limit);
    else if (vm->size == UINT64_C(1) << vm->host->physical_bits)
        snprintf(vm->shortage, sizeof(vm->shortage),
                 "this host's physical addresses have only %u bits", vm->host->physical_bits);
    else
        snprintf(vm->shortage, sizeof(vm->shortage),
                 "the monitor has only %" PRIu64 " MiB of addresses for guests (see ulimit -v)",
                 vm->size / MIB);
    errno = ENOMEM;
    return false;
}

bool vm_add_slot(struct vm *vm, uint64_t size, uint64_t *physical)
{
    *physical = next_address(vm, size);
    if (vm->slots == vm->slot_limit || *physical + size > vm->size)
        return name_shortage(vm);
    if (!vm_wipe(vm, *physical, size) || !set_slot(vm, vm->slots, *physical, size))
        return false;
    vm->slots++;
    vm->top = *physical + size;
    return true;
}

bool vm_renew_slot(struct vm *vm, uint32_t slot, uint64_t physical, uint64_t size)
{
    return set_slot(vm, slot, physical, 0) && set_slot(vm, slot, physical, size);
}

/* From the top down, so that they are taken from the bottom up. */
static void push_blocks(struct vm *vm, uint64_t physical, uint64_t size)
{
    for (; size; size -= BLOCK)
        vm->free_blocks[vm->free_count++] = physical + size - BLOCK;
}

static bool add_blocks(struct vm *vm)
{
    uint64_t size =
        min_u64(max_u64(round_down(vm->block_count * BLOCK / 2, BLOCK), SLOT_MIN), SLOT_MAX);
    uint64_t physical;

    while (size > BLOCK && next_address(vm, size) + size > vm->size)
        size = round_up(size / 2, BLOCK);

    /* With room for every block, giving one back needs no memory. */
    uint64_t *list = reallocarray(vm->free_blocks, vm->block_count + size / BLOCK, sizeof(*list));

    if (!list)
        return false;
    vm->free_blocks = list;
    if (!vm_add_slot(vm, size, &physical))
        return false;
    vm->block_count += size / BLOCK;
    push_blocks(vm, physical, size);
    return true;
}

uint64_t vm_take_block(struct vm *vm)
{
    return vm->free_count || add_blocks(vm) ? vm->free_blocks[--vm->free_count] : 0;
}

bool vm_give_blocks(struct vm *vm, uint64_t physical, uint64_t size)
{
    if (!vm->memory)
        return true;
    if (!vm_wipe(vm, physical, size))
        return false;
    push_blocks(vm, physical, size);
    return true;
}

bool vm_wipe(const struct vm *vm, uint64_t physical, uint64_t size)
{
    if (mmap(vm_at(vm, physical), size, HOST_RIGHTS, UNTOUCHED | MAP_FIXED, -1, 0) == MAP_FAILED)
        return false;
    /* Only advice: a kernel without huge pages refuses it. */
    madvise(vm_at(vm, physical), size, MADV_NOHUGEPAGE);
    return true;
}

/*
 * KVM forgets a page when its host mapping changes. Adding a right and taking it back does that
 * without a moment in which another vCPU's access would fail.
 */
bool vm_forget(const struct vm *vm, uint64_t physical, uint64_t size)
{
    void *host = vm_at(vm, physical);

    /* A noexec mount or a security module forbids that right. Then one must go and come back. */
    if (mprotect(host, size, HOST_RIGHTS | PROT_EXEC) &&
        (errno != EACCES || mprotect(host, size, PROT_READ)))
        return false;
    return mprotect(host, size, HOST_RIGHTS) == 0;
}

/* Addresses cost nothing. Under a limit on them, it leaves the monitor at least as many. */
static bool reserve_memory(struct vm *vm)
{
    uint64_t size = min_u64(UINT64_C(1) << vm->host->physical_bits, PHYSICAL_MAX);
    unsigned char *start;

    while ((start = mmap(NULL, 2 * size, PROT_NONE, UNTOUCHED, -1, 0)) == MAP_FAILED)
        if ((size /= 2) < PHYSICAL_MIN)
            return false;

    uint64_t head = round_up((uintptr_t)start, BLOCK) - (uintptr_t)start;

    if (head)
        munmap(start, head);
    munmap(start + head + size, size - head);
    vm->memory = start + head;
    vm->size = size;
    return true;
}

bool vm_create(struct vm *vm, const struct host *host, unsigned vcpus, struct failure *failure)
{
    int slots = ioctl(host->fd, KVM_CHECK_EXTENSION, KVM_CAP_NR_MEMSLOTS);

    *vm = (struct vm){.host = host, .slot_limit = slots > 0 ? (uint32_t)slots : SLOTS_LEAST};
    do
        vm->fd = ioctl(host->fd, KVM_CREATE_VM, 0);
    while (vm->fd < 0 && errno == EINTR);
    if (vm->fd < 0)
        return fail(failure, "KVM_CREATE_VM failed: %m");
    if (ioctl(vm->fd, KVM_SET_NR_MMU_PAGES, SHADOW_PAGES))
        return fail(failure, "KVM_SET_NR_MMU_PAGES failed: %m");
    if (!reserve_memory(vm) || !ring0_build(vm, vcpus + 1))
        return fail(failure, "cannot give the VM its first memory: %m");
    return true;
}

void vm_destroy(struct vm *vm)
{
    /* The VM goes first: KVM would otherwise follow every page that is unmapped. */
    if (vm->host && vm->fd >= 0)
        close(vm->fd);
    if (vm->memory)
        munmap(vm->memory, vm->size);
    free(vm->free_blocks);
    *vm = (struct vm){0};
}
