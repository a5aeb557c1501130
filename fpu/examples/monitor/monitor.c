/* SPDX-License-Identifier: MIT */
/*
 * A KVM monitor in one file. Three guest threads take turns on one vCPU, and libvfpu moves their
 * FPU state. Two add up thirds in XMM0, each with its own rounding; the third uses only integers.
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
#include <vfpu/image.h>
#include <vfpu/kvm.h>

#define THREADS    3
#define TURNS      300
#define PAGE       4096
#define VECTORS    32
#define VECTOR_UD  6 /* a guest yields with UD2 */
#define VECTOR_NM  7
#define AT(member) offsetof(struct memory, member)

static const uint8_t programs[2][8] = {
    {0xf2, 0x0f, 0x58, 0xc1, 0x0f, 0x0b, 0xeb, 0xf8}, /* 1: addsd %xmm1, %xmm0; ud2; jmp 1b */
    {0x48, 0x83, 0xc0, 0x01, 0x0f, 0x0b, 0xeb, 0xf8}, /* 1: add $1, %rax; ud2; jmp 1b */
};

/* The guest's memory, mapped one to one. Ring 0 is one HLT for each exception vector. */
static _Alignas(PAGE) struct memory {
    uint64_t tables[4][PAGE / 8];
    uint8_t code[PAGE], handlers[PAGE];
    uint64_t gdt[8], idt[VECTORS][2];
    uint32_t tss[32];
    _Alignas(PAGE) uint64_t stack[PAGE / 8 - 5];
    uint64_t frame[5]; /* RIP, CS, RFLAGS, RSP, SS */
} memory;

struct thread {
    struct vfpu_context fpu;
    void *area;
    struct kvm_regs regs;
};

static int vm_fd, vcpu_fd;
static struct kvm_run *run;
static struct kvm_sregs ring3;
static struct vfpu_cpu cpu;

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
    memory.gdt[1] = 0x00af9b000000ffff; /* 64-bit code, ring 0 */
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
    ring3.cr0 = 0x80010033; /* PG, WP, NE, ET, MP, PE. The gate needs MP. */
    ring3.cr3 = AT(tables);
    ring3.cr4 = 0x620;  /* OSXMMEXCPT, OSFXSR, PAE */
    ring3.efer = 0x500; /* LMA, LME */
    SYSTEM(ioctl(vcpu_fd, KVM_SET_SREGS, &ring3));
    run->kvm_valid_regs = KVM_SYNC_X86_REGS;
}

/* Runs the thread up to its next exception, and returns the vector. CR0 is the library's. */
static uint64_t run_guest(struct thread *thread)
{
    run->s.regs.regs = thread->regs;
    run->s.regs.sregs.cs = ring3.cs;
    run->s.regs.sregs.ss = ring3.ss;
    run->kvm_dirty_regs |= KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS;
    while (ioctl(vcpu_fd, KVM_RUN, 0))
        if (errno != EINTR)
            err(1, "KVM_RUN");
    if (run->exit_reason != KVM_EXIT_HLT)
        errx(1, "unexpected exit %u", run->exit_reason);
    thread->regs = run->s.regs.regs;
    thread->regs.rip = memory.frame[0];
    return run->s.regs.regs.rip - 1 - AT(handlers);
}

static void run_slice(struct thread *thread)
{
    uint64_t vector;

    LIBRARY(vfpu_cpu_switch(&cpu, &thread->fpu));
    for (;;) {
        LIBRARY(vfpu_cpu_enter(&cpu));
        if ((vector = run_guest(thread)) != VECTOR_NM)
            break;
        LIBRARY(vfpu_cpu_trap(&cpu));
    }
    LIBRARY(vfpu_cpu_exit(&cpu));
    if (vector != VECTOR_UD)
        errx(1, "unexpected exception %" PRIu64, vector);
    thread->regs.rip += 2;
}

int main(int argc, char **argv)
{
    static const uint32_t mxcsr[THREADS] = {0x3f80, 0x5f80, 0x1f80}; /* down, up, nearest */
    static const double third[2] = {1.0 / 3};
    static struct thread threads[THREADS];
    const char *name = argc > 1 ? argv[1] : "adaptive";
    struct vfpu_policy policy;
    struct vfpu_backend backend;
    struct vfpu_layout layout;
    struct vfpu_stats stats;
    struct vfpu_kvm kvm;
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
    LIBRARY(vfpu_cpu_init(&cpu, &policy, &backend, &kvm));
    LIBRARY(vfpu_layout_host(&layout));
    /* KVM's areas have room for AMX only once a process has asked for it. */
    LIBRARY(vfpu_layout_select(&layout, VFPU_FORM_STANDARD,
                               vfpu_layout_features(&layout) & ~VFPU_FEATURES_AMX));

    size_t size = vfpu_kvm_area_size(&kvm);

    for (int i = 0; i < THREADS; i++) {
        void *area = threads[i].area = aligned_alloc(VFPU_IMAGE_ALIGN, size);

        if (!area)
            errx(1, "out of memory");
        vfpu_kvm_area_init(&kvm, area);
        LIBRARY(vfpu_image_set(&layout, area, size, VFPU_REG_MXCSR, 0, &mxcsr[i], sizeof(*mxcsr)));
        LIBRARY(vfpu_image_set(&layout, area, size, VFPU_REG_XMM, 1, third, sizeof(third)));
        vfpu_context_init(&threads[i].fpu, area, 0);
        threads[i].regs.rip = AT(code) + (i == 2 ? sizeof(programs[0]) : 0);
        threads[i].regs.rflags = 2;
    }
    for (int turn = 0; turn < TURNS * THREADS; turn++)
        run_slice(&threads[turn % THREADS]);

    vfpu_cpu_stats(&cpu, &stats);
    printf("%s: %" PRIu64 " slices, %" PRIu64 " traps, %" PRIu64 " restores\n", name, stats.slices,
           stats.traps, stats.restores);
    for (int i = 0; i < THREADS; i++) {
        double sum[2];

        LIBRARY(vfpu_context_read(&cpu, &threads[i].fpu));
        LIBRARY(vfpu_image_get(&layout, threads[i].area, size, VFPU_REG_XMM, 0, sum, sizeof(sum)));
        printf("thread %d: xmm0 %.17g, rax %llu\n", i, sum[0], threads[i].regs.rax);
        LIBRARY(vfpu_context_end(&cpu, &threads[i].fpu));
        free(threads[i].area);
    }
    vfpu_kvm_destroy(&kvm);
    return 0;
}
