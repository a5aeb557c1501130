#include "tools/bench/bare.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fpu/core/x86.h"
#include "fpu/kvm/ioctl.h"

#define PAGE          4096
#define CPUID_ENTRIES 256
#define PTE_KERNEL    0x63 /* dirty, accessed, writable, present */
#define PTE_USER      0x67
#define KERNEL_CS     0x10
#define USER_SS       0x2b
#define USER_CS       0x33
#define VECTOR_PF     14
#define MSR_STAR      0xc0000081
#define MSR_LSTAR     0xc0000082
#define TSS_SIZE      104

const char *const bare_way_names[BARE_WAYS] = {"hlt", "out", "out, with CPUID faulting", "sysret"};

static const uint8_t user_code[] = {
    0x66, 0x0f, 0x76, 0xc0, /* pcmpeqd %xmm0, %xmm0 */
    0x0f, 0x05,             /* syscall */
    0xe6, 0x00,             /* out %al, $0: where BARE_PORT's `syscall` leads */
};
static const uint8_t kernel_code[] = {
    0xf4,             /* hlt */
    0x0f, 0x22, 0xdf, /* mov %rdi, %cr3 */
    0x48, 0x0f, 0x07, /* sysretq */
};

#define PORT_STUB 6

/* The guest's memory is the start of this struct, mapped one to one. */
struct bare {
    uint64_t tables[2][4][PAGE / 8];
    uint8_t user[PAGE], kernel[PAGE];
    uint64_t gdt[8], idt[VECTOR_PF + 1][2];
    uint32_t tss[TSS_SIZE / 4 + 1]; /* and a map that opens the first ports */
    uint8_t stack[PAGE];

    uint8_t areas[2][sizeof(struct kvm_xsave)];
    enum bare_way way;
    int kvm, vm, vcpu;
    struct kvm_run *run;
    struct kvm_sregs sregs;
    bool started;
};

#define AT(member)  offsetof(struct bare, member)
#define MEMORY_SIZE (AT(areas) / PAGE * PAGE)

static bool leaves_by_port(const struct bare *bare)
{
    return bare->way == BARE_PORT || bare->way == BARE_QUICK_PORT;
}

static void fill_memory(struct bare *bare)
{
    for (uint64_t context = 0; context < 2; context++) {
        uint64_t(*tables)[PAGE / 8] = bare->tables[context];

        for (uint64_t level = 0; level < 3; level++)
            tables[level][0] = (4 * context + level + 1) * PAGE | PTE_USER;
        for (uint64_t at = AT(user); at < MEMORY_SIZE; at += PAGE)
            tables[3][at / PAGE] = at | (at == AT(user) ? PTE_USER : PTE_KERNEL);
    }
    memcpy(bare->user, user_code, sizeof(user_code));
    memcpy(bare->kernel, kernel_code, sizeof(kernel_code));
    bare->gdt[KERNEL_CS / 8] = 0x00af9b000000ffff;
    bare->idt[VECTOR_PF][0] = AT(kernel) | KERNEL_CS << 16 | UINT64_C(0x8e) << 40;
    bare->tss[1] = MEMORY_SIZE;
    bare->tss[25] = TSS_SIZE << 16;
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
    sregs->tr =
        (struct kvm_segment){.base = AT(tss), .limit = TSS_SIZE + 3, .type = 11, .present = 1};
    sregs->gdt = (struct kvm_dtable){.base = AT(gdt), .limit = USER_CS | 7};
    sregs->idt = (struct kvm_dtable){.base = AT(idt), .limit = (VECTOR_PF + 1) * 16 - 1};
    sregs->cr0 = 0x80010033; /* PG, WP, NE, ET, MP, PE */
    sregs->cr4 = 0x40620;    /* OSXSAVE, OSXMMEXCPT, OSFXSR, PAE */
    sregs->efer = 0x501;     /* LMA, LME, SCE */
}

/* With the same state as guests have, so that a save and a restore move as much. */
static bool set_up_vcpu(struct bare *bare)
{
    union {
        struct kvm_cpuid2 list;
        char room[sizeof(struct kvm_cpuid2) + CPUID_ENTRIES * sizeof(struct kvm_cpuid_entry2)];
    } cpuid = {.list.nent = CPUID_ENTRIES};
    const struct kvm_msr_entry entries[] = {
        {MSR_STAR, 0, (uint64_t)(USER_CS - 16) << 48 | (uint64_t)KERNEL_CS << 32},
        {MSR_LSTAR, 0, leaves_by_port(bare) ? AT(user) + PORT_STUB : AT(kernel)},
    };
    union {
        struct kvm_msrs list;
        char room[sizeof(struct kvm_msrs) + sizeof(entries)];
    } msrs = {.list.nmsrs = 2};
    struct kvm_xcrs xcrs = {.nr_xcrs = 1};

    memcpy(msrs.room + sizeof(msrs.list), entries, sizeof(entries));
    if (kvm_ioctl(bare->kvm, KVM_GET_SUPPORTED_CPUID, &cpuid) ||
        ioctl(bare->vcpu, KVM_SET_CPUID2, &cpuid) ||
        kvm_ioctl(bare->vcpu, KVM_GET_SREGS, &bare->sregs))
        return false;
    for (uint32_t i = 0; i < cpuid.list.nent; i++)
        if (cpuid.list.entries[i].function == LEAF_XSAVE && cpuid.list.entries[i].index == 0)
            xcrs.xcrs[0].value = cpuid.list.entries[i].eax & FEATURES_GATED;
    describe_ring3(&bare->sregs);
    return ioctl(bare->vcpu, KVM_SET_SREGS, &bare->sregs) == 0 &&
           ioctl(bare->vcpu, KVM_SET_XCRS, &xcrs) == 0 &&
           ioctl(bare->vcpu, KVM_SET_MSRS, &msrs) == 2 &&
           kvm_ioctl(bare->vcpu, KVM_GET_XSAVE, bare->areas[0]) == 0 &&
           kvm_ioctl(bare->vcpu, KVM_GET_XSAVE, bare->areas[1]) == 0;
}

static bool set_up(struct bare *bare)
{
    struct kvm_userspace_memory_region slot = {.memory_size = MEMORY_SIZE,
                                               .userspace_addr = (uintptr_t)bare};

    fill_memory(bare);
    if ((bare->kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC)) < 0 ||
        (bare->vm = ioctl(bare->kvm, KVM_CREATE_VM, 0)) < 0 ||
        ioctl(bare->vm, KVM_SET_USER_MEMORY_REGION, &slot) ||
        (bare->vcpu = ioctl(bare->vm, KVM_CREATE_VCPU, 0)) < 0)
        return false;
    bare->run = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, bare->vcpu, 0);
    if (bare->run == MAP_FAILED)
        return false;
    bare->run->kvm_valid_regs = KVM_SYNC_X86_REGS;
    return set_up_vcpu(bare);
}

struct bare *bare_create(enum bare_way way)
{
    struct bare *bare =
        mmap(NULL, sizeof(*bare), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bare == MAP_FAILED)
        return NULL;
    bare->way = way;
    bare->kvm = bare->vm = bare->vcpu = -1;
    bare->run = MAP_FAILED;
    if (set_up(bare))
        return bare;
    bare_destroy(bare);
    return NULL;
}

void bare_destroy(struct bare *bare)
{
    int cause = errno;

    if (!bare)
        return;
    if (bare->run != MAP_FAILED)
        munmap(bare->run, PAGE);
    close(bare->vcpu);
    close(bare->vm);
    close(bare->kvm);
    munmap(bare, sizeof(*bare));
    errno = cause;
}

bool bare_begin(const struct bare *bare)
{
    return bare->way != BARE_QUICK_PORT || syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) == 0;
}

void bare_end(const struct bare *bare)
{
    if (bare->way == BARE_QUICK_PORT)
        syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
}

bool bare_run(struct bare *bare, unsigned context)
{
    struct kvm_run *run = bare->run;
    struct kvm_regs *regs = &run->s.regs.regs;
    const uint64_t root = context * sizeof(bare->tables[0]);

    run->kvm_dirty_regs = KVM_SYNC_X86_REGS;
    if (bare->way == BARE_SYSRET && bare->started) {
        *regs = (struct kvm_regs){
            .rip = AT(kernel) + 1, .rflags = 2, .rdi = root, .rcx = AT(user), .r11 = 2};
    } else {
        *regs = (struct kvm_regs){.rip = AT(user), .rflags = 2};
        run->s.regs.sregs = bare->sregs;
        run->s.regs.sregs.cr3 = root;
        run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    }
    while (ioctl(bare->vcpu, KVM_RUN, 0))
        if (errno != EINTR)
            return false;
    bare->started = true;
    errno = ENOTSUP;
    /* A stack pointer other than the context's shows that a page fault came between. */
    return run->exit_reason == (leaves_by_port(bare) ? KVM_EXIT_IO : KVM_EXIT_HLT) &&
           regs->rcx == AT(user) + PORT_STUB && (bare->way == BARE_HALT || regs->rsp == 0);
}

bool bare_move_fpu(struct bare *bare, unsigned context)
{
    return kvm_ioctl(bare->vcpu, KVM_GET_XSAVE, bare->areas[!context]) == 0 &&
           ioctl(bare->vcpu, KVM_SET_XSAVE, bare->areas[context]) == 0;
}
