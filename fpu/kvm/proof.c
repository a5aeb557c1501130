/* SPDX-License-Identifier: MIT */
/* The proof that CR0.TS traps: a scratch VM that runs one FPU instruction at a time in ring 3. */
#include <errno.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vfpu/kvm.h>

#include "../core/count_of.h"
#include "backend.h"

#define PAGE       4096
#define VECTORS    32
#define VECTOR_UD  6
#define VECTOR_NM  7
#define OPCODE_HLT 0xf4

#define CR0_LONG_MODE  0x80010033 /* PG, WP, NE, ET, MP, PE */
#define CR4_LONG_MODE  0x620      /* OSXMMEXCPT, OSFXSR, PAE */
#define EFER_LONG_MODE 0x500      /* LMA, LME */
#define PTE_KERNEL     0x63       /* dirty, accessed, writable, present */
#define PTE_USER       0x67
#define GDT_KERNEL_CS  0x00af9b000000ffff
#define KERNEL_CS      0x08
#define TSS_SELECTOR   0x10
#define USER_SS        0x2b
#define USER_CS        0x33
#define INTERRUPT_GATE 0x8eULL

/* Each ends in ud2. xsave is left out: QEMU lets it pass, and hardware that traps these does not.
 */
static const uint8_t samples[][8] = {
    {0xd9, 0xe8, 0x0f, 0x0b},             /* fld1 */
    {0x9b, 0x0f, 0x0b},                   /* fwait */
    {0x0f, 0xef, 0xc0, 0x0f, 0x0b},       /* pxor mm0, mm0 */
    {0x66, 0x0f, 0xef, 0xc0, 0x0f, 0x0b}, /* pxor xmm0, xmm0 */
};

/* Guest memory, mapped one to one. Only `code` is open to ring 3. */
struct memory {
    uint64_t tables[4][PAGE / 8];
    uint8_t code[PAGE];
    uint8_t handlers[PAGE];
    uint64_t gdt[8], idt[VECTORS][2];
    uint32_t tss[32];
    _Alignas(PAGE) uint8_t stack[PAGE];
};

struct scratch {
    int vm_fd, vcpu_fd;
    struct memory *memory;
    struct kvm_run *run;
    struct kvm_sregs sregs;
};

#define AT(member) offsetof(struct memory, member)

static void fill_memory(struct memory *memory)
{
    for (uint64_t level = 0; level < 3; level++)
        memory->tables[level][0] = (level + 1) * PAGE | PTE_USER;
    for (uint64_t address = AT(code); address < sizeof(*memory); address += PAGE)
        memory->tables[3][address / PAGE] = address | (address == AT(code) ? PTE_USER : PTE_KERNEL);
    memcpy(memory->code, samples, sizeof(samples));
    memset(memory->handlers, OPCODE_HLT, sizeof(memory->handlers));
    memory->gdt[KERNEL_CS / 8] = GDT_KERNEL_CS;
    for (uint64_t vector = 0; vector < VECTORS; vector++)
        memory->idt[vector][0] = (AT(handlers) + vector) | KERNEL_CS << 16 | INTERRUPT_GATE << 40;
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
    sregs->idt = (struct kvm_dtable){.base = AT(idt), .limit = VECTORS * 16 - 1};
    sregs->cr0 = CR0_LONG_MODE;
    sregs->cr3 = AT(tables);
    sregs->cr4 = CR4_LONG_MODE;
    sregs->efer = EFER_LONG_MODE;
}

/* KVM refuses long mode to a vCPU whose CPUID lacks it. */
static bool set_cpuid(const struct scratch *vm, int kvm_fd)
{
    union cpuid_table cpuid = {.list.nent = CPUID_ENTRIES};

    return ioctl(kvm_fd, KVM_GET_SUPPORTED_CPUID, &cpuid) == 0 &&
           ioctl(vm->vcpu_fd, KVM_SET_CPUID2, &cpuid) == 0;
}

static bool create(struct scratch *vm, int kvm_fd)
{
    const int both = PROT_READ | PROT_WRITE;

    vm->memory = mmap(NULL, sizeof(*vm->memory), both, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (vm->memory == MAP_FAILED)
        return false;
    fill_memory(vm->memory);

    struct kvm_userspace_memory_region slot = {.memory_size = sizeof(*vm->memory),
                                               .userspace_addr = (uintptr_t)vm->memory};

    do
        vm->vm_fd = ioctl(kvm_fd, KVM_CREATE_VM, 0);
    while (vm->vm_fd < 0 && errno == EINTR);
    if (vm->vm_fd < 0 || ioctl(vm->vm_fd, KVM_SET_USER_MEMORY_REGION, &slot))
        return false;
    vm->vcpu_fd = ioctl(vm->vm_fd, KVM_CREATE_VCPU, 0);
    if (vm->vcpu_fd < 0 || !set_cpuid(vm, kvm_fd) || ioctl(vm->vcpu_fd, KVM_GET_SREGS, &vm->sregs))
        return false;
    describe_ring3(&vm->sregs);
    vm->run = mmap(NULL, sizeof(*vm->run), both, MAP_SHARED, vm->vcpu_fd, 0);
    return vm->run != MAP_FAILED;
}

static void destroy(const struct scratch *vm)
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

/* Closed, the sample must stop at #NM. Open, it must run on to its ud2. */
static int try_sample(const struct scratch *vm, size_t sample, bool closed)
{
    struct kvm_regs regs = {.rip = AT(code) + sample * sizeof(samples[0]), .rflags = 2};
    struct kvm_sregs sregs = vm->sregs;

    sregs.cr0 |= closed ? CR0_TS : 0;
    if (ioctl(vm->vcpu_fd, KVM_SET_SREGS, &sregs) || ioctl(vm->vcpu_fd, KVM_SET_REGS, &regs))
        return VFPU_ESYSTEM;
    while (ioctl(vm->vcpu_fd, KVM_RUN, 0))
        if (errno != EINTR)
            return VFPU_ESYSTEM;
    if (ioctl(vm->vcpu_fd, KVM_GET_REGS, &regs))
        return VFPU_ESYSTEM;

    uint64_t vector = regs.rip - 1 - AT(handlers);

    return vm->run->exit_reason == KVM_EXIT_HLT && vector == (closed ? VECTOR_NM : VECTOR_UD)
               ? 0
               : VFPU_ENOGATE;
}

int vfpu_kvm_prove_gate(int kvm_fd, struct vfpu_backend *backend)
{
    struct scratch vm = {.vm_fd = -1, .vcpu_fd = -1, .memory = MAP_FAILED, .run = MAP_FAILED};
    int error = create(&vm, kvm_fd) ? 0 : VFPU_ESYSTEM;

    for (size_t i = 0; !error && i < COUNT_OF(samples); i++)
        if (!(error = try_sample(&vm, i, true)))
            error = try_sample(&vm, i, false);
    destroy(&vm);
    if (!error)
        backend->gate = vfpu__kvm_gate;
    return error;
}
