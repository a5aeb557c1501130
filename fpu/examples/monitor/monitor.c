/* SPDX-License-Identifier: MIT */
/*
 * A KVM monitor in one file. First it saves a guest, lets the vCPU run another, and restores the
 * first. Then three guest threads take turns on the vCPU, and a policy moves their FPU state. Two
 * add up thirds in XMM0, each with its own rounding; the third uses only integers.
 *
 *     cc -o monitor monitor.c $(pkg-config --cflags --libs vfpu)
 *     ./monitor [POLICY]
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <vfpu/kvm.h>

#define THREADS    3
#define TURNS      300
#define PAGE       4096
#define VECTORS    32
#define VECTOR_UD  6 /* a guest yields with UD2 */
#define VECTOR_NM  7
#define ROUND_DOWN 0x3f80 /* MXCSR */
#define ROUND_UP   0x5f80
#define AT(member) offsetof(struct memory, member)

static const uint8_t programs[2][8] = {
    {0xf2, 0x0f, 0x58, 0xc1, 0x0f, 0x0b, 0xeb, 0xf8}, /* 1: addsd %xmm1, %xmm0; ud2; jmp 1b */
    {0x48, 0x83, 0xc0, 0x01, 0x0f, 0x0b, 0xeb, 0xf8}, /* 1: add $1, %rax; ud2; jmp 1b */
};

/* The way back to ring 3, which moves the gate: pop %rax; mov %rax, %cr0; pop %rax; iretq */
static const uint8_t way_back[] = {0x58, 0x0f, 0x22, 0xc0, 0x58, 0x48, 0xcf};

/* The guest's memory, mapped one to one. Ring 0 is one HLT for each vector, and the way back. */
static _Alignas(PAGE) struct memory {
    uint64_t tables[4][PAGE / 8];
    uint8_t code[PAGE], handlers[VECTORS], way_back[PAGE - VECTORS];
    uint64_t gdt[8], idt[VECTORS][2];
    uint32_t tss[32];
    _Alignas(PAGE) uint64_t stack[PAGE / 8 - 7];
    uint64_t cr0, rax, rip, cs, rflags, rsp, ss; /* an exception pushes the last five */
} memory;

struct thread {
    struct vfpu_context fpu;
    void *area;
    struct kvm_regs regs;
};

static int vm_fd, vcpu_fd;
static struct kvm_run *run;
static struct kvm_sregs ring3;
static struct vfpu_kvm kvm;
static struct vfpu_layout layout;
static struct vfpu_cpu cpu;
static bool gate_in_guest;

#define SYSTEM(call)  ((call) < 0 ? err(1, "%s", #call) : (void)0)
#define LIBRARY(call) check(call, #call)

static void check(int error, const char *what)
{
    if (error)
        errx(1, "%s: %s", what, error == VFPU_ESYSTEM ? strerror(errno) : vfpu_strerror(error));
}

static void fill_memory(void)
{
    const uint64_t kernel = 0x63, user = 0x67; /* present, writable, accessed and dirty */

    for (uint64_t level = 0; level < 3; level++)
        memory.tables[level][0] = (level + 1) * PAGE | user;
    for (uint64_t address = AT(code); address < sizeof(memory); address += PAGE)
        memory.tables[3][address / PAGE] = address | (address == AT(code) ? user : kernel);
    memcpy(memory.code, programs, sizeof(programs));
    memset(memory.handlers, 0xf4, sizeof(memory.handlers));
    memcpy(memory.way_back, way_back, sizeof(way_back));
    memory.gdt[1] = 0x00af9b000000ffff; /* 64-bit code, ring 0 */
    memory.gdt[5] = 0x00cff3000000ffff; /* data, ring 3 */
    memory.gdt[6] = 0x00affb000000ffff; /* 64-bit code, ring 3 */
    for (uint64_t vector = 0; vector < VECTORS; vector++)
        memory.idt[vector][0] = (AT(handlers) + vector) | 8 << 16 | UINT64_C(0x8e) << 40;
    memory.tss[1] = sizeof(memory); /* RSP0 */
}

static void create_vcpu(int kvm_fd)
{
    static union {
        struct kvm_cpuid2 list;
        char room[sizeof(struct kvm_cpuid2) + 256 * sizeof(struct kvm_cpuid_entry2)];
    } cpuid = {.list.nent = 256};
    struct kvm_userspace_memory_region slot = {.memory_size = sizeof(memory),
                                               .userspace_addr = (uintptr_t)&memory};

    SYSTEM(vm_fd = ioctl(kvm_fd, KVM_CREATE_VM, 0));
    SYSTEM(ioctl(vm_fd, KVM_SET_USER_MEMORY_REGION, &slot));
    SYSTEM(vcpu_fd = ioctl(vm_fd, KVM_CREATE_VCPU, 0));
    SYSTEM(ioctl(kvm_fd, KVM_GET_SUPPORTED_CPUID, &cpuid));
    SYSTEM(ioctl(vcpu_fd, KVM_SET_CPUID2, &cpuid));
    run = mmap(NULL, sizeof(*run), PROT_READ | PROT_WRITE, MAP_SHARED, vcpu_fd, 0);
    if (run == MAP_FAILED)
        err(1, "mmap");

    SYSTEM(ioctl(vcpu_fd, KVM_GET_SREGS, &ring3));
    ring3.cs = ring3.ss =
        (struct kvm_segment){.limit = ~0U, .present = 1, .dpl = 3, .s = 1, .g = 1};
    ring3.cs.selector = 0x33, ring3.cs.type = 11, ring3.cs.l = 1;
    ring3.ss.selector = 0x2b, ring3.ss.type = 3, ring3.ss.db = 1;
    ring3.tr = (struct kvm_segment){AT(tss), 103, .selector = 0x10, .type = 11, .present = 1};
    ring3.gdt = (struct kvm_dtable){.base = AT(gdt), .limit = sizeof(memory.gdt) - 1};
    ring3.idt = (struct kvm_dtable){.base = AT(idt), .limit = sizeof(memory.idt) - 1};
    ring3.cr0 = 0x80010033; /* PG, WP, NE, ET, MP, PE */
    ring3.cr3 = AT(tables);
    ring3.cr4 = 0x620;  /* OSXMMEXCPT, OSFXSR, PAE */
    ring3.efer = 0x500; /* LMA, LME */
    SYSTEM(ioctl(vcpu_fd, KVM_SET_SREGS, &ring3));
    run->kvm_valid_regs = KVM_SYNC_X86_REGS;
}

/* Runs the thread up to its next exception, and returns the vector. */
static uint64_t run_guest(struct thread *thread)
{
    struct kvm_regs *regs = &run->s.regs.regs;

    *regs = thread->regs;
    run->kvm_dirty_regs |= KVM_SYNC_X86_REGS;
    if (gate_in_guest) { /* the vCPU is still in ring 0, from the last exception */
        memory.rax = regs->rax, memory.rip = regs->rip;
        memory.rflags = regs->rflags, memory.rsp = regs->rsp;
        regs->rip = AT(way_back), regs->rsp = AT(cr0);
    } else {
        run->s.regs.sregs.cs = ring3.cs, run->s.regs.sregs.ss = ring3.ss;
        run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    }
    while (ioctl(vcpu_fd, KVM_RUN, 0))
        if (errno != EINTR)
            err(1, "KVM_RUN");
    if (run->exit_reason != KVM_EXIT_HLT)
        errx(1, "unexpected exit %u", run->exit_reason);

    uint64_t vector = regs->rip - 1 - AT(handlers);

    if (vector != VECTOR_UD && vector != VECTOR_NM)
        errx(1, "unexpected exception %" PRIu64, vector);
    thread->regs = *regs;
    thread->regs.rip = memory.rip + (vector == VECTOR_UD ? 2 : 0);
    thread->regs.rflags = memory.rflags, thread->regs.rsp = memory.rsp;
    return vector;
}

static void create_thread(struct thread *thread, size_t program, uint32_t mxcsr)
{
    static const double third[2] = {1.0 / 3};
    size_t size = vfpu_kvm_area_size(&kvm);
    void *area = thread->area = malloc(size);

    if (!area)
        errx(1, "out of memory");
    vfpu_kvm_area_init(&kvm, area);
    LIBRARY(vfpu_image_set(&layout, area, size, VFPU_REG_MXCSR, 0, &mxcsr, sizeof(mxcsr)));
    LIBRARY(vfpu_image_set(&layout, area, size, VFPU_REG_XMM, 1, third, sizeof(third)));
    vfpu_context_init(&thread->fpu, area, 0);
    thread->regs = (struct kvm_regs){.rip = AT(code) + program * sizeof(programs[0]), .rflags = 2};
}

static double sum_in(const void *image)
{
    double xmm0[2];

    LIBRARY(vfpu_image_get(&layout, image, vfpu_kvm_area_size(&kvm), VFPU_REG_XMM, 0, xmm0,
                           sizeof(xmm0)));
    return xmm0[0];
}

static void run_alone(struct thread *thread, int turns)
{
    while (turns--)
        run_guest(thread);
}

/* All that a monitor with one guest thread on each vCPU needs. No policy takes part. */
static void save_and_restore(void)
{
    size_t size = vfpu_kvm_area_size(&kvm), snapshot_size = vfpu_kvm_snapshot_size(&kvm);
    void *snapshot = malloc(snapshot_size);
    struct thread guest, other;

    if (!snapshot)
        errx(1, "out of memory");
    create_thread(&guest, 0, ROUND_DOWN);
    create_thread(&other, 0, ROUND_UP);
    LIBRARY(vfpu_kvm_set_image(&kvm, NULL, guest.area, size, 0, NULL));
    run_alone(&guest, TURNS / 2);
    LIBRARY(vfpu_kvm_get_snapshot(&kvm, snapshot, snapshot_size));

    LIBRARY(vfpu_kvm_set_image(&kvm, NULL, other.area, size, 0, NULL));
    run_alone(&other, 10);

    LIBRARY(vfpu_kvm_set_snapshot(&kvm, snapshot, snapshot_size, NULL));
    run_alone(&guest, TURNS / 2);
    LIBRARY(vfpu_kvm_get_image(&kvm, guest.area, size, NULL));
    printf("saved and restored half-way: xmm0 %.17g\n", sum_in(guest.area));
    free(other.area);
    free(guest.area);
    free(snapshot);
}

static void run_slice(struct thread *thread)
{
    LIBRARY(vfpu_cpu_switch(&cpu, &thread->fpu));
    for (;;) {
        LIBRARY(vfpu_cpu_enter(&cpu));
        if (run_guest(thread) != VECTOR_NM)
            break;
        LIBRARY(vfpu_cpu_trap(&cpu));
    }
    LIBRARY(vfpu_cpu_exit(&cpu));
}

static void share_the_vcpu(const char *name)
{
    static struct thread threads[THREADS];
    struct vfpu_stats stats;

    create_thread(&threads[0], 0, ROUND_DOWN);
    create_thread(&threads[1], 0, ROUND_UP);
    create_thread(&threads[2], 1, VFPU_MXCSR_INITIAL);
    for (int turn = 0; turn < TURNS * THREADS; turn++)
        run_slice(&threads[turn % THREADS]);

    vfpu_cpu_stats(&cpu, &stats);
    printf("%s: %" PRIu64 " slices, %" PRIu64 " traps, %" PRIu64 " restores\n", name, stats.slices,
           stats.traps, stats.restores);
    for (int i = 0; i < THREADS; i++) {
        LIBRARY(vfpu_context_read(&cpu, &threads[i].fpu));
        printf("thread %d: xmm0 %.17g, rax %llu\n", i, sum_in(threads[i].area),
               threads[i].regs.rax);
        LIBRARY(vfpu_context_end(&cpu, &threads[i].fpu));
        free(threads[i].area);
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "adaptive";
    struct vfpu_policy policy;
    struct vfpu_backend backend;
    int kvm_fd;

    check(vfpu_policy_parse(&policy, name, NULL), name);
    if ((kvm_fd = open("/dev/kvm", O_RDWR | O_CLOEXEC)) < 0)
        err(1, "/dev/kvm");
    vfpu_kvm_backend(&backend);

    int proof = vfpu_policy_traps(&policy) ? vfpu_kvm_prove_gate(kvm_fd, &backend) : 0;

    if (proof == VFPU_ENOGATE) {
        printf("this KVM ignores CR0.TS, so %s would corrupt the guests: using eager\n", name);
        proof = vfpu_policy_parse(&policy, name = "eager", NULL);
    }
    check(proof, "proving the gate");
    fill_memory();
    create_vcpu(kvm_fd);
    LIBRARY(vfpu_kvm_init(&kvm, vm_fd, vcpu_fd, run));
    LIBRARY(vfpu_kvm_layout(&kvm, &layout));
    save_and_restore();

    /* A host on which the gate works also runs ring 0 at full speed. */
    if ((gate_in_guest = backend.gate))
        LIBRARY(vfpu_kvm_gate_in_guest(&kvm, &memory.cr0));
    LIBRARY(vfpu_cpu_init(&cpu, &policy, &backend, &kvm));
    share_the_vcpu(name);
    vfpu_kvm_destroy(&kvm);
    return 0;
}
