#include "vcpu/kvm/ring0.h"

#include <cpuid.h>
#include <string.h>
#include <sys/ioctl.h>

#define OPCODE_HLT     0xf4
#define TSS_SELECTOR   0x40
#define TSS_LIMIT      103
#define TSS_NO_PORTS   0xffff0000 /* an I/O bitmap past the limit forbids every port */
#define INTERRUPT_GATE UINT64_C(0x8e)
#define GATE_RING3     UINT64_C(0x60)

/* MP, or fwait ignores TS. NE, for #MF. AM, for #AC. */
#define CR0_GUEST    0x80050033 /* PG, AM, WP, NE, ET, MP, PE */
#define CR4_GUEST    0x40620    /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
#define CR4_FSGSBASE 0x10000
#define EFER_GUEST   0xd01 /* NXE, LMA, LME, SCE */

#define MSR_STAR   0xc0000081
#define MSR_LSTAR  0xc0000082
#define MSR_SFMASK 0xc0000084
#define SFMASK     0x47700 /* AC, NT, IOPL, DF, IF, TF */

_Static_assert(offsetof(struct ring0, cpus) % 16 == 0 && sizeof(struct ring0_cpu) % 16 == 0,
               "the processor aligns the stack to 16 bytes before it pushes a frame");

const struct kvm_segment user_code_segment = {
    .limit = ~0U, .selector = USER_CS, .type = 11, .present = 1, .dpl = 3, .s = 1, .l = 1, .g = 1};
const struct kvm_segment user_stack_segment = {
    .limit = ~0U, .selector = USER_SS, .type = 3, .present = 1, .dpl = 3, .db = 1, .s = 1, .g = 1};

static uint64_t cpu_address(unsigned index)
{
    return RING0_BASE + offsetof(struct ring0, cpus) + index * sizeof(struct ring0_cpu);
}

static void fill_tables(struct ring0 *ring0, unsigned vcpus)
{
    memset(ring0->stubs, OPCODE_HLT, sizeof(ring0->stubs));
    ring0->gdt[KERNEL_CS / 8] = 0x00af9b000000ffff;
    ring0->gdt[KERNEL_CS / 8 + 1] = 0x00cf93000000ffff;
    ring0->gdt[USER_SS / 8] = 0x00cff3000000ffff;
    ring0->gdt[USER_CS / 8] = 0x00affb000000ffff;
    for (uint64_t vector = 0; vector < VECTOR_COUNT; vector++) {
        uint64_t stub = RING0_BASE + vector;
        uint64_t type =
            INTERRUPT_GATE | (vector == VECTOR_BP || vector == VECTOR_OF ? GATE_RING3 : 0);

        ring0->idt[vector][0] =
            (stub & 0xffff) | KERNEL_CS << 16 | type << 40 | (stub >> 16 & 0xffff) << 48;
        ring0->idt[vector][1] = stub >> 32;
    }
    for (unsigned i = 0; i < vcpus; i++) {
        uint64_t stack_top = cpu_address(i + 1);

        memcpy(&ring0->cpus[i].tss[1], &stack_top, sizeof(stack_top));
        ring0->cpus[i].tss[25] = TSS_NO_PORTS;
    }
}

bool ring0_build(struct vm *vm, unsigned vcpus)
{
    uint64_t size = round_up(cpu_address(vcpus) - RING0_BASE, PAGE);
    uint64_t tables = tables_take(vm, 3 * PAGE + size, PAGE);

    if (!tables)
        return false;

    uint64_t(*table)[PTE_COUNT] = vm_at(vm, tables);

    vm->ring0 = tables + 3 * PAGE;
    vm->ring0_entry = tables | PTE_USED | PTE_WRITABLE;
    table[0][0] = vm->ring0_entry + PAGE;
    table[1][0] = vm->ring0_entry + 2 * PAGE;
    for (uint64_t page = 0; page < size / PAGE; page++)
        table[2][page] =
            (vm->ring0 + page * PAGE) | PTE_USED | (page ? PTE_WRITABLE | PTE_NO_EXEC : 0);
    fill_tables(vm_at(vm, vm->ring0), vcpus);
    return true;
}

static bool set_special_registers(int fd, unsigned index)
{
    struct kvm_sregs sregs;
    unsigned eax, ebx = 0, ecx, edx;

    if (ioctl(fd, KVM_GET_SREGS, &sregs))
        return false;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    sregs.cs = user_code_segment;
    sregs.ss = user_stack_segment;
    sregs.ldt = (struct kvm_segment){.unusable = 1};
    sregs.tr = (struct kvm_segment){.base = cpu_address(index),
                                    .limit = TSS_LIMIT,
                                    .selector = TSS_SELECTOR,
                                    .type = 11,
                                    .present = 1};
    sregs.gdt =
        (struct kvm_dtable){.base = RING0_BASE + offsetof(struct ring0, gdt), .limit = USER_CS | 7};
    sregs.idt = (struct kvm_dtable){.base = RING0_BASE + offsetof(struct ring0, idt),
                                    .limit = VECTOR_COUNT * 16 - 1};
    sregs.cr0 = CR0_GUEST;
    sregs.cr4 = CR4_GUEST | (ebx & bit_FSGSBASE ? CR4_FSGSBASE : 0);
    sregs.efer = EFER_GUEST;
    return ioctl(fd, KVM_SET_SREGS, &sregs) == 0;
}

static bool set_syscall_entry(int fd)
{
    const struct kvm_msr_entry entries[] = {
        {.index = MSR_STAR, .data = (uint64_t)(USER_CS - 16) << 48 | (uint64_t)KERNEL_CS << 32},
        {.index = MSR_LSTAR, .data = RING0_SYSCALL},
        {.index = MSR_SFMASK, .data = SFMASK},
    };
    union {
        struct kvm_msrs list;
        char room[sizeof(struct kvm_msrs) + sizeof(entries)];
    } msrs = {.list.nmsrs = COUNT_OF(entries)};

    memcpy(msrs.room + sizeof(struct kvm_msrs), entries, sizeof(entries));
    return ioctl(fd, KVM_SET_MSRS, &msrs) == COUNT_OF(entries);
}

bool ring0_set_up_vcpu(const struct vm *vm, int fd, unsigned index, struct failure *failure)
{
    struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = vm->host->xcr0};

    if (ioctl(fd, KVM_SET_CPUID2, vm->host->cpuid))
        return fail(failure, "KVM_SET_CPUID2 failed: %m");
    if (!set_special_registers(fd, index))
        return fail(failure, "cannot put the vCPU in long mode: %m");
    if (ioctl(fd, KVM_SET_XCRS, &xcrs))
        return fail(failure, "KVM_SET_XCRS failed: %m");
    if (!set_syscall_entry(fd))
        return fail(failure, "KVM_SET_MSRS failed: %m");
    return true;
}
