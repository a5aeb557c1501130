/* SPDX-License-Identifier: MIT */
#include "scratch.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vfpu/error.h>

#define PAGE SCRATCH_PAGE
#define AT   SCRATCH_AT

/* Ring 0 is one HLT for each vector, and then the way back. */
#define OPCODE_HLT 0xf4
#define AT_RESUME  (AT(ring0) + SCRATCH_VECTORS)

#define CR0_LONG_MODE  0x80010033 /* PG, WP, NE, ET, MP, PE */
#define CR4_LONG_MODE  0x620      /* OSXMMEXCPT, OSFXSR, PAE */
#define EFER_LONG_MODE 0x500      /* LMA, LME */
#define PTE_KERNEL     0x63       /* dirty, accessed, writable, present */
#define GDT_KERNEL_CS  0x00af9b000000ffff
#define GDT_USER_SS    0x00cff3000000ffff
#define GDT_USER_CS    0x00affb000000ffff
#define KERNEL_CS      0x08
#define TSS_SELECTOR   0x10
#define USER_SS        0x2b
#define USER_CS        0x33
#define INTERRUPT_GATE 0x8eULL

static const uint8_t resume[] = {
    0x58,             /* pop %rax */
    0x0f, 0x22, 0xc0, /* mov %rax, %cr0 */
    0x58,             /* pop %rax */
    0x48, 0xcf,       /* iretq */
};

static void fill_memory(struct scratch_memory *memory)
{
    for (uint64_t level = 0; level < 3; level++)
        memory->tables[level][0] = (level + 1) * PAGE | PTE_USER;
    for (uint64_t address = AT(code); address < sizeof(*memory); address += PAGE)
        memory->tables[3][address / PAGE] = address | (address == AT(code) ? PTE_USER : PTE_KERNEL);
    memset(memory->ring0, OPCODE_HLT, sizeof(memory->ring0));
    memcpy(memory->ring0 + SCRATCH_VECTORS, resume, sizeof(resume));
    memory->gdt[KERNEL_CS / 8] = GDT_KERNEL_CS;
    memory->gdt[USER_SS / 8] = GDT_USER_SS;
    memory->gdt[USER_CS / 8] = GDT_USER_CS;
    for (uint64_t vector = 0; vector < SCRATCH_VECTORS; vector++)
        memory->idt[vector][0] = (AT(ring0) + vector) | KERNEL_CS << 16 | INTERRUPT_GATE << 40;
    memory->tss[1] = sizeof(*memory); /* RSP0 */
}

static void describe_ring3(struct kvm_sregs *sregs)
{
    const struct kvm_segment flat = {.limit = ~0U, .present = 1, .dpl = 3, .s = 1, .g = 1};

    sregs->cs = sregs->ss = flat;
    sregs->cs.selector = USER_CS;
    sregs->cs.type = 11;
    sregs->cs.l = 1;
    sregs->ss.selector = USER_SS;
    sregs->ss.type = 3;
    sregs->ss.db = 1;
    sregs->tr = (struct kvm_segment){
        .base = AT(tss), .limit = 103, .selector = TSS_SELECTOR, .type = 11, .present = 1};
    sregs->gdt = (struct kvm_dtable){.base = AT(gdt), .limit = 63};
    sregs->idt = (struct kvm_dtable){.base = AT(idt), .limit = SCRATCH_VECTORS * 16 - 1};
    sregs->cr0 = CR0_LONG_MODE;
    sregs->cr3 = AT(tables);
    sregs->cr4 = CR4_LONG_MODE;
    sregs->efer = EFER_LONG_MODE;
}

static bool create(struct scratch *vm, int kvm_fd, const struct kvm_cpuid2 *cpuid)
{
    const int both = PROT_READ | PROT_WRITE;

    vm->memory = mmap(NULL, sizeof(*vm->memory), both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (vm->memory == MAP_FAILED)
        return false;
    fill_memory(vm->memory);

    struct kvm_userspace_memory_region slot = {.memory_size = sizeof(*vm->memory),
                                               .userspace_addr = (uintptr_t)vm->memory};

    do
        vm->vm_fd = kvm_ioctl(kvm_fd, KVM_CREATE_VM, NULL);
    while (vm->vm_fd < 0 && errno == EINTR);
    if (vm->vm_fd < 0 || kvm_ioctl(vm->vm_fd, KVM_SET_USER_MEMORY_REGION, &slot))
        return false;
    vm->vcpu_fd = kvm_ioctl(vm->vm_fd, KVM_CREATE_VCPU, NULL);
    if (vm->vcpu_fd < 0 || kvm_ioctl(vm->vcpu_fd, KVM_SET_CPUID2, cpuid) ||
        kvm_ioctl(vm->vcpu_fd, KVM_GET_SREGS, &vm->ring3))
        return false;
    describe_ring3(&vm->ring3);
    vm->run = mmap(NULL, sizeof(*vm->run), both, MAP_SHARED, vm->vcpu_fd, 0);
    return vm->run != MAP_FAILED;
}

int vfpu__scratch_create(struct scratch *vm, int kvm_fd, const struct kvm_cpuid2 *cpuid)
{
    *vm = (struct scratch){.vm_fd = -1, .vcpu_fd = -1, .memory = MAP_FAILED, .run = MAP_FAILED};
    return create(vm, kvm_fd, cpuid) ? 0 : VFPU_ESYSTEM;
}

void vfpu__scratch_destroy(const struct scratch *vm)
{
    int cause = errno;

    if (vm->run != MAP_FAILED)
        munmap(vm->run, sizeof(*vm->run));
    if (vm->vcpu_fd >= 0)
        close(vm->vcpu_fd);
    if (vm->vm_fd >= 0)
        close(vm->vm_fd);
    if (vm->memory != MAP_FAILED)
        munmap(vm->memory, sizeof(*vm->memory));
    errno = cause;
}

static int run(const struct scratch *vm, struct kvm_regs regs)
{
    if (kvm_ioctl(vm->vcpu_fd, KVM_SET_REGS, &regs))
        return VFPU_ESYSTEM;
    while (kvm_ioctl(vm->vcpu_fd, KVM_RUN, NULL))
        if (errno != EINTR)
            return VFPU_ESYSTEM;
    if (kvm_ioctl(vm->vcpu_fd, KVM_GET_REGS, &regs))
        return VFPU_ESYSTEM;

    uint64_t vector = regs.rip - 1 - AT(ring0);

    return vm->run->exit_reason == KVM_EXIT_HLT && vector < SCRATCH_VECTORS ? (int)vector
                                                                            : VFPU_EPROOF;
}

int vfpu__scratch_enter(const struct scratch *vm, const struct kvm_regs *regs)
{
    return kvm_ioctl(vm->vcpu_fd, KVM_SET_SREGS, &vm->ring3) ? VFPU_ESYSTEM : run(vm, *regs);
}

int vfpu__scratch_resume(const struct scratch *vm, const struct kvm_regs *regs)
{
    struct kvm_regs ring0 = *regs;

    vm->memory->rax = regs->rax;
    vm->memory->rip = regs->rip;
    vm->memory->rflags = regs->rflags;
    vm->memory->rsp = regs->rsp;
    ring0.rip = AT_RESUME;
    ring0.rsp = AT(cr0);
    return run(vm, ring0);
}
