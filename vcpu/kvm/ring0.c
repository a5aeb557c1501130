#include "vcpu/kvm/ring0.h"

#include "fpu/kvm/ioctl.h"
#include <cpuid.h>
#include <string.h>
#include <sys/ioctl.h>

#define TSS_SELECTOR   0x40
#define PORT_COUNT     0x10000
#define INTERRUPT_GATE UINT64_C(0x8e)
#define GATE_RING3     UINT64_C(0x60)
#define TABLE_LEVELS   4

/* MP, or fwait ignores TS. NE, for #MF. AM, for #AC. */
#define CR0_GUEST    0x80050033 /* PG, AM, WP, NE, ET, MP, PE */
#define CR4_GUEST    0x40620    /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
#define CR4_FSGSBASE 0x10000
#define EFER_GUEST   0xd01 /* NXE, LMA, LME, SCE */

#define MSR_STAR   0xc0000081
#define MSR_LSTAR  0xc0000082
#define MSR_SFMASK 0xc0000084
#define SFMASK     0x47700 /* AC, NT, IOPL, DF, IF, TF */

struct ring0 {
    uint8_t stubs[STUBS_SIZE];
    uint64_t gdt[16];
    uint64_t idt[VECTOR_COUNT][2];
    struct ring0_cpu cpus[]; /* and then the port maps, within 64 KiB of every TSS */
};

/* A set bit forbids a port, and so does one that would lie past the end. */
struct port_maps {
    uint8_t all[PORT_COUNT / 8];
    uint8_t call[CALL_PORT / 8 + 2];
};

_Static_assert(offsetof(struct ring0, cpus) % 16 == 0 && sizeof(struct ring0_cpu) % 16 == 0,
               "the processor aligns the stack to 16 bytes before it pushes a frame");

extern const uint8_t ring0_stubs[STUBS_SIZE];

#define FLAT         .limit = ~0U, .present = 1, .s = 1, .g = 1
#define CODE_SEGMENT FLAT, .type = 11, .l = 1
#define DATA_SEGMENT FLAT, .type = 3, .db = 1

const struct kvm_segment user_code_segment = {CODE_SEGMENT, .selector = USER_CS, .dpl = 3};
const struct kvm_segment user_stack_segment = {DATA_SEGMENT, .selector = USER_SS, .dpl = 3};
const struct kvm_segment kernel_code_segment = {CODE_SEGMENT, .selector = KERNEL_CS};
const struct kvm_segment kernel_stack_segment = {DATA_SEGMENT, .selector = KERNEL_SS};

static struct ring0 *ring0_of(const struct vm *vm)
{
    return vm_at(vm, vm->ring0);
}

struct ring0_cpu *ring0_cpu(const struct vm *vm, unsigned index)
{
    return &ring0_of(vm)->cpus[index];
}

static struct port_maps *port_maps(const struct vm *vm)
{
    return (struct port_maps *)ring0_cpu(vm, vm->ring0_cpus);
}

static uint32_t offset_from_tss(const struct ring0_cpu *cpu, const void *part)
{
    return (uint32_t)((const char *)part - (const char *)cpu);
}

void ring0_open_ports(const struct vm *vm, unsigned index, enum ports ports)
{
    const struct port_maps *maps = port_maps(vm);
    const void *const starts[] = {
        [PORTS_NONE] = maps + 1, [PORTS_CALL] = maps->call, [PORTS_ALL] = maps->all};
    struct ring0_cpu *cpu = ring0_cpu(vm, index);

    cpu->tss.port_map = (uint16_t)offset_from_tss(cpu, starts[ports]);
}

void ring0_set_handler(const struct vm *vm, enum vector vector, uint64_t address)
{
    uint64_t *gate = ring0_of(vm)->idt[vector];
    uint64_t type = INTERRUPT_GATE | (vector == VECTOR_BP || vector == VECTOR_OF ? GATE_RING3 : 0);

    address = address ? address : RING0_BASE + vector;
    gate[0] = (address & 0xffff) | KERNEL_CS << 16 | type << 40 | (address >> 16 & 0xffff) << 48;
    gate[1] = address >> 32;
}

static void fill_tables(const struct vm *vm)
{
    struct ring0 *ring0 = ring0_of(vm);
    struct port_maps *maps = port_maps(vm);

    memcpy(ring0->stubs, ring0_stubs, sizeof(ring0->stubs));
    ring0->gdt[KERNEL_CS / 8] = 0x00af9b000000ffff;
    ring0->gdt[KERNEL_SS / 8] = 0x00cf93000000ffff;
    ring0->gdt[USER_SS / 8] = 0x00cff3000000ffff;
    ring0->gdt[USER_CS / 8] = 0x00affb000000ffff;
    for (enum vector vector = 0; vector < VECTOR_COUNT; vector++)
        ring0_set_handler(vm, vector, 0);
    for (unsigned i = 0; i < vm->ring0_cpus; i++)
        ring0->cpus[i].tss.stack_top = ring0_address(vm, &ring0->cpus[i + 1]);
    memset(maps->call, 0xff, sizeof(maps->call));
    maps->call[CALL_PORT / 8] = (uint8_t) ~(1U << CALL_PORT % 8);
}

static uint64_t rights_at(uint64_t offset)
{
    return offset < STUB_PORT_CALL ? 0
           : offset < STUBS_SIZE   ? PTE_USER
                                   : PTE_WRITABLE | PTE_NO_EXEC;
}

bool ring0_build(struct vm *vm, unsigned vcpus)
{
    const uint64_t size =
        sizeof(struct ring0) + vcpus * sizeof(struct ring0_cpu) + sizeof(struct port_maps);
    const uint64_t root = tables_take(vm, TABLE_LEVELS * PAGE + round_up(size, PAGE), 2 * PAGE);

    if (!root)
        return false;

    uint64_t(*table)[PTE_COUNT] = vm_at(vm, root);

    vm->empty_root = root;
    vm->ring0 = root + TABLE_LEVELS * PAGE;
    vm->ring0_entry = (root + PAGE) | PTE_USED | PTE_WRITABLE | PTE_USER;
    vm->ring0_cpus = vcpus;
    table[0][RING0_BASE >> TOP_SHIFT] = vm->ring0_entry;
    table[1][0] = vm->ring0_entry + PAGE;
    table[2][0] = vm->ring0_entry + 2 * PAGE;
    for (uint64_t offset = 0; offset < size; offset += PAGE)
        table[3][offset / PAGE] = (vm->ring0 + offset) | PTE_USED | rights_at(offset);
    fill_tables(vm);
    return true;
}

/* Relaxed: a space ends only after the run that left it has returned, under the caller's lock. */
void ring0_note_root(struct ring0_cpu *cpu, uint64_t cr3)
{
    __atomic_store_n(&cpu->root, cr3 & ~CLOSED_VIEW, __ATOMIC_RELAXED);
}

void ring0_keep_root(struct vm *vm, uint64_t root)
{
    for (unsigned i = 0; i < vm->ring0_cpus; i++) {
        struct ring0_cpu *cpu = ring0_cpu(vm, i);

        if (__atomic_load_n(&cpu->root, __ATOMIC_RELAXED) != root)
            continue;
        if (cpu->kept_root)
            tables_give(vm, cpu->kept_root);
        tables_share(vm, root);
        cpu->kept_root = root;
    }
}

static bool set_special_registers(const struct vm *vm, int fd, unsigned index,
                                  struct kvm_sregs *sregs)
{
    const struct ring0 *ring0 = ring0_of(vm);
    const struct ring0_cpu *cpu = &ring0->cpus[index];
    const struct kvm_segment null = {.unusable = 1};
    unsigned eax, ebx = 0, ecx, edx;

    if (kvm_ioctl(fd, KVM_GET_SREGS, sregs))
        return false;
    __get_cpuid_count(LEAF_MORE_FEATURES, 0, &eax, &ebx, &ecx, &edx);
    sregs->cs = kernel_code_segment;
    sregs->ss = kernel_stack_segment;
    sregs->ds = sregs->es = sregs->fs = sregs->gs = sregs->ldt = null;
    sregs->tr = (struct kvm_segment){.base = ring0_address(vm, cpu),
                                     .limit = offset_from_tss(cpu, port_maps(vm) + 1) - 1,
                                     .selector = TSS_SELECTOR,
                                     .type = 11,
                                     .present = 1};
    sregs->gdt = (struct kvm_dtable){.base = ring0_address(vm, ring0->gdt), .limit = USER_CS | 7};
    sregs->idt =
        (struct kvm_dtable){.base = ring0_address(vm, ring0->idt), .limit = sizeof(ring0->idt) - 1};
    sregs->cr0 = CR0_GUEST;
    sregs->cr3 = vm->empty_root;
    sregs->cr4 = CR4_GUEST | (ebx & bit_FSGSBASE ? CR4_FSGSBASE : 0);
    sregs->efer = EFER_GUEST;
    return ioctl(fd, KVM_SET_SREGS, sregs) == 0;
}

bool ring0_set_call_entry(const struct vm *vm, int fd, struct failure *failure)
{
    const struct kvm_msr_entry entries[] = {
        {.index = MSR_STAR, .data = (uint64_t)(USER_CS - 16) << 48 | (uint64_t)KERNEL_CS << 32},
        {.index = MSR_LSTAR,
         .data = RING0_BASE + (vm->host->route == ROUTE_RING0 ? STUB_CALL : STUB_PORT_CALL)},
        {.index = MSR_SFMASK, .data = SFMASK},
    };
    union {
        struct kvm_msrs list;
        char room[sizeof(struct kvm_msrs) + sizeof(entries)];
    } msrs = {.list.nmsrs = COUNT_OF(entries)};

    memcpy(msrs.room + sizeof(struct kvm_msrs), entries, sizeof(entries));
    return ioctl(fd, KVM_SET_MSRS, &msrs) == COUNT_OF(entries) ||
           fail(failure, "KVM_SET_MSRS failed: %m");
}

bool ring0_set_up_vcpu(const struct vm *vm, int fd, unsigned index, struct kvm_sregs *sregs,
                       struct failure *failure)
{
    struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = vm->host->offered};

    if (ioctl(fd, KVM_SET_CPUID2, vm->host->cpuid))
        return fail(failure, "KVM_SET_CPUID2 failed: %m");
    if (!set_special_registers(vm, fd, index, sregs))
        return fail(failure, "cannot put the vCPU in long mode: %m");
    if (ioctl(fd, KVM_SET_XCRS, &xcrs))
        return fail(failure, "KVM_SET_XCRS failed: %m");
    ring0_open_ports(vm, index, PORTS_NONE);
    return ring0_set_call_entry(vm, fd, failure);
}
