#include "vcpu/kvm/host.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "fpu/kvm/ioctl.h"
#include "vcpu/x86.h"

#define CPUID_ENTRIES_MAX 256
#define LEAF_ADDRESSES    0x80000008
#define PHYSICAL_BITS_MIN 36
#define SYNC_REGS         (KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS | KVM_SYNC_X86_EVENTS)
#define BIT(n)            (1U << (n))
#define BIT_XGETBV1       BIT(2)

const char *const feature_names[] = {"sse", "avx2", "avx512", "host", NULL};
const char *const route_names[] = {"port", "ring0"};

static const uint64_t feature_xcr0[] = {
    [FEATURES_SSE] = VFPU_FEATURES_LEGACY,
    [FEATURES_AVX2] = VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX,
    [FEATURES_AVX512] = VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX | VFPU_FEATURES_AVX512,
};

enum {
    EAX,
    EBX,
    ECX,
    EDX,
};

/*
 * Instruction-set bits come from the processor, not from KVM: PVM leaves out many that work, and
 * libm chooses its code by them. `from[level]` are the bits that a level of --features adds.
 */
static const struct isa_bits {
    uint32_t leaf, subleaf, reg;
    uint32_t from[FEATURES_HOST];
    uint32_t hidden;
} isa_bits[] = {
    {1, 0, EDX, {bit_CMPXCHG8B | bit_CMOV | bit_MMX | bit_FXSAVE | bit_SSE | bit_SSE2}, 0},
    {1,
     0,
     ECX,
     {bit_SSE3 | bit_PCLMUL | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_MOVBE |
          bit_POPCNT | bit_AES | bit_XSAVE | bit_RDRND,
      bit_FMA | bit_AVX | bit_F16C},
     0},
    {7,
     0,
     EBX,
     {bit_FSGSBASE | bit_BMI | bit_BMI2 | BIT(9) /* ERMS */ | bit_RDSEED | bit_ADX |
          bit_CLFLUSHOPT | bit_CLWB | bit_SHA,
      bit_AVX2,
      bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL |
          BIT(26) | BIT(27) /* PF, ER */},
     BIT(4) | BIT(11) | BIT(14) /* HLE, RTM, MPX */},
    {7,
     0,
     ECX,
     {bit_GFNI | bit_MOVDIRI | bit_MOVDIR64B, bit_VAES | bit_VPCLMULQDQ,
      bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ},
     bit_PKU | bit_OSPKE | bit_SHSTK},
    {7,
     0,
     EDX,
     {BIT(4) /* FSRM */ | BIT(14) /* SERIALIZE */, 0,
      BIT(2) | BIT(3) | BIT(8) | BIT(23) /* 4VNNIW, 4FMAPS, VP2INTERSECT, FP16 */},
     BIT(20) | BIT(22) | BIT(24) | BIT(25) /* IBT, AMX */},
    {7,
     1,
     EAX,
     {BIT(7) /* CMPCCXADD */,
      BIT(0) | BIT(1) | BIT(2) | BIT(4) | BIT(23) /* SHA512, SM3, SM4, VNNI, IFMA */,
      BIT(5) /* BF16 */},
     BIT(21) /* AMX-FP16 */},
    {7,
     1,
     EDX,
     {0, BIT(4) | BIT(5) | BIT(10) /* VNNI-INT8, NE-CONVERT, VNNI-INT16 */},
     BIT(8) | BIT(19) | BIT(21) /* AMX-COMPLEX, AVX10, APX */},
    {LEAF_XSAVE,
     1,
     EAX,
     {bit_XSAVEOPT | bit_XSAVEC | BIT_XGETBV1},
     BIT(3) | BIT(4) /* XSAVES, XFD */},
    {LEAF_EXTENDED_FEATURES,
     0,
     ECX,
     {bit_LAHF_LM | bit_ABM | bit_SSE4a | bit_PRFCHW | bit_TBM, bit_XOP | bit_FMA4},
     0},
};

static void copy_isa_bits(struct kvm_cpuid_entry2 *entry, const struct isa_bits *bits,
                          enum features features)
{
    uint32_t *regs[] = {&entry->eax, &entry->ebx, &entry->ecx, &entry->edx};
    uint32_t real[4] = {0}, shown = 0, managed = bits->hidden;

    __get_cpuid_count(bits->leaf, bits->subleaf, &real[EAX], &real[EBX], &real[ECX], &real[EDX]);
    for (enum features level = 0; level < FEATURES_HOST; level++) {
        managed |= bits->from[level];
        shown |= level <= features ? bits->from[level] : 0;
    }
    *regs[bits->reg] = (*regs[bits->reg] & ~managed) | (real[bits->reg] & shown);
}

/*
 * Leaves only the components in `xcr0`. KVM keeps sub-leaf 0's EBX up to date by itself. PKRU stays
 * listed, so that KVM saves and restores it: PVM lets a guest write it even though it is turned
 * off.
 */
static void narrow_xsave_leaf(struct kvm_cpuid_entry2 *entry, uint64_t xcr0)
{
    if (entry->index == 0) {
        entry->eax &= (uint32_t)xcr0;
        entry->edx = 0;
    } else if (entry->index == 1) {
        entry->ecx = entry->edx = 0;
    } else if (entry->index >= 64 || !(xcr0 >> entry->index & 1)) {
        entry->eax = entry->ebx = entry->ecx = entry->edx = 0;
    }
}

static void shape_cpuid(const struct host *host)
{
    for (uint32_t i = 0; i < host->cpuid->nent; i++) {
        struct kvm_cpuid_entry2 *entry = &host->cpuid->entries[i];

        for (size_t row = 0; row < COUNT_OF(isa_bits); row++)
            if (entry->function == isa_bits[row].leaf && entry->index == isa_bits[row].subleaf)
                copy_isa_bits(entry, &isa_bits[row], host->features);
        if (entry->function == LEAF_XSAVE)
            narrow_xsave_leaf(entry, host->offered | VFPU_FEATURE_PKRU);
    }
}

static struct kvm_cpuid_entry2 *xsave_leaf(const struct host *host, uint32_t subleaf)
{
    for (uint32_t i = 0; i < host->cpuid->nent; i++)
        if (host->cpuid->entries[i].function == LEAF_XSAVE &&
            host->cpuid->entries[i].index == subleaf)
            return &host->cpuid->entries[i];
    return NULL;
}

/* A guest's own XRSTOR would refuse a frame that marks PKRU, unless XCR0 has it. */
uint64_t host_frame_state(const struct host *host)
{
    bool pkru_is_last = host->state < 2 * VFPU_FEATURE_PKRU;

    return host->state & ~(pkru_is_last ? VFPU_FEATURE_PKRU & ~host->xcr0 : 0);
}

void host_list_state(const struct host *host)
{
    xsave_leaf(host, 0)->eax |= (uint32_t)host->state;
}

void host_hide_xgetbv1(const struct host *host)
{
    xsave_leaf(host, 1)->eax &= ~BIT_XGETBV1;
}

enum features features_in(uint64_t xcr0)
{
    enum features features = FEATURES_AVX512;

    while (features > FEATURES_SSE && (feature_xcr0[features] & ~xcr0))
        features--;
    return features;
}

static bool choose_features(struct host *host, enum features wanted, struct failure *failure)
{
    uint64_t supported = xsave_leaf(host, 0) && xsave_leaf(host, 1) ? xsave_leaf(host, 0)->eax : 0;

    if (feature_xcr0[FEATURES_SSE] & ~supported)
        return fail(failure, "this host's KVM offers no XSAVE, which fpuvm needs");
    host->features = features_in(supported);
    host->narrowed = wanted != FEATURES_HOST;
    if (host->narrowed) {
        if (wanted > host->features)
            return fail(failure, "--features %s: this host has no more than %s",
                        feature_names[wanted], feature_names[host->features]);
        host->features = wanted;
    }
    host->offered = host->xcr0 = host->state = feature_xcr0[host->features];
    return true;
}

/* Bits 16 to 23, where set, are the fewer that KVM can map. */
static unsigned physical_bits(const struct kvm_cpuid2 *cpuid)
{
    for (uint32_t i = 0; i < cpuid->nent; i++) {
        uint32_t eax = cpuid->entries[i].eax;

        if (cpuid->entries[i].function == LEAF_ADDRESSES && (uint8_t)eax)
            return (uint8_t)(eax >> 16) ? (uint8_t)(eax >> 16) : (uint8_t)eax;
    }
    return PHYSICAL_BITS_MIN;
}

static bool open_device(struct host *host, struct failure *failure)
{
    host->fd = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (host->fd >= 0)
        return true;
    if (errno == EACCES || errno == EPERM)
        return fail(failure, "cannot open /dev/kvm: %m; join the group that owns it "
                             "(usermod -aG kvm USER), or run under tools/in-qemu");
    return fail(failure, "cannot open /dev/kvm: %m; enable virtualisation and load kvm_intel or "
                         "kvm_amd, or run under tools/in-qemu");
}

bool host_open(struct host *host, enum features features, struct failure *failure)
{
    *host = (struct host){.fd = -1};
    if (!open_device(host, failure))
        return false;

    int run_size = ioctl(host->fd, KVM_GET_VCPU_MMAP_SIZE, 0);
    int sync_regs = run_size < 0 ? -1 : ioctl(host->fd, KVM_CHECK_EXTENSION, KVM_CAP_SYNC_REGS);

    if (sync_regs < 0)
        return fail(failure, "/dev/kvm does not answer as KVM does: %m");
    if (((unsigned)sync_regs & SYNC_REGS) != SYNC_REGS)
        return fail(failure,
                    "this kernel lacks KVM_CAP_SYNC_REGS; fpuvm needs Linux 5.11 or later");
    host->run_size = (size_t)run_size;
    host->cpuid =
        calloc(1, sizeof(*host->cpuid) + CPUID_ENTRIES_MAX * sizeof(host->cpuid->entries[0]));
    if (!host->cpuid)
        return fail_memory(failure);
    host->cpuid->nent = CPUID_ENTRIES_MAX;
    if (kvm_ioctl(host->fd, KVM_GET_SUPPORTED_CPUID, host->cpuid))
        return fail(failure, "KVM_GET_SUPPORTED_CPUID failed: %m");
    if (!choose_features(host, features, failure))
        return false;
    host->physical_bits = physical_bits(host->cpuid);
    shape_cpuid(host);
    return true;
}

void host_close(struct host *host)
{
    if (host->fd >= 0)
        close(host->fd);
    free(host->cpuid);
    *host = (struct host){.fd = -1};
}
