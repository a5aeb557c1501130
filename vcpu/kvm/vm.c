#include "vcpu/kvm/vm.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vcpu/kvm/ring0.h"

#define POOL_SIZE   (1 * GIB)
#define POOL_FIRST  (2 * MIB) /* the first slot: all that a small run needs */
#define FIRST_CHUNK (4 * GIB) /* above the APIC and KVM's private slots */
/* KVM's own cap, 2% of the slots' pages, makes many small address spaces thrash. */
#define SHADOW_PAGES (POOL_SIZE / PAGE)

unsigned char *reserve_chunks(uint64_t size)
{
    unsigned char *start =
        mmap(NULL, size + CHUNK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (start == MAP_FAILED)
        return NULL;

    uint64_t head = round_up((uintptr_t)start, CHUNK) - (uintptr_t)start;

    if (head)
        munmap(start, head);
    munmap(start + head + size, CHUNK - head);
    return start + head;
}

static bool add_slot(struct vm *vm, uint64_t physical, void *memory, uint64_t size)
{
    struct kvm_userspace_memory_region slot = {
        .slot = vm->slots,
        .guest_phys_addr = physical,
        .memory_size = size,
        .userspace_addr = (uintptr_t)memory,
    };

    if (mprotect(memory, size, PROT_READ | PROT_WRITE) ||
        ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot))
        return false;
    vm->slots++;
    return true;
}

uint64_t vm_allocate(struct vm *vm, uint64_t size, uint64_t alignment)
{
    uint64_t start = round_up(vm->pool_used, alignment);
    uint64_t end = start + round_up(size, PAGE);

    if (end > POOL_SIZE) {
        errno = ENOMEM;
        return 0;
    }
    if (end > vm->pool_backed) {
        uint64_t backed = end <= POOL_FIRST ? POOL_FIRST : round_up(end, CHUNK);

        if (!add_slot(vm, vm->pool_backed, vm->pool + vm->pool_backed, backed - vm->pool_backed))
            return 0;
        vm->pool_backed = backed;
    }
    vm->pool_used = end;
    return start;
}

uint64_t vm_add_chunk(struct vm *vm, void *memory)
{
    if (!add_slot(vm, vm->next_chunk, memory, CHUNK))
        return 0;
    vm->next_chunk += CHUNK;
    return vm->next_chunk - CHUNK;
}

bool vm_create(struct vm *vm, const struct host *host, unsigned vcpus, struct failure *failure)
{
    *vm = (struct vm){.host = host, .pool_used = PAGE, .next_chunk = FIRST_CHUNK};
    do
        vm->fd = ioctl(host->fd, KVM_CREATE_VM, 0);
    while (vm->fd < 0 && errno == EINTR);
    if (vm->fd < 0)
        return fail(failure, "KVM_CREATE_VM failed: %m");
    if (ioctl(vm->fd, KVM_SET_NR_MMU_PAGES, SHADOW_PAGES))
        return fail(failure, "KVM_SET_NR_MMU_PAGES failed: %m");
    vm->pool = reserve_chunks(POOL_SIZE);
    if (!vm->pool || !ring0_build(vm, vcpus))
        return fail(failure, "cannot give the VM its first memory: %m");
    return true;
}

void vm_destroy(struct vm *vm)
{
    if (vm->host && vm->fd >= 0)
        close(vm->fd);
    if (vm->pool)
        munmap(vm->pool, POOL_SIZE);
    *vm = (struct vm){0};
}
