/*
 * Doubles for open() and ioctl(), so that fuzzed values never reach the host's KVM: /dev/kvm is an
 * empty memory file, and no ioctl at all is passed on. For one translation unit only.
 */
#ifndef VMM_FUZZ_NO_KVM_H
#define VMM_FUZZ_NO_KVM_H

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vfpu/image.h>

#include "vcpu/probe/survey.h"

#define DOUBLE_RUN_SIZE (3 * PAGE)
#define DOUBLE_SLOTS    509
#define DOUBLE_XCR0     (VFPU_FEATURES_LEGACY | (__builtin_cpu_supports("avx") ? VFPU_FEATURE_AVX : 0))

/* The includer plays the guest, and judges the images that KVM would have been given. */
static bool play_guest(void); /* false while the machine is being set up */
static void check_image(const void *image);

/* With nothing to survey, the host is taken at its word. The archive's survey is then not linked.
 */
bool survey_host(struct probe *probe, struct host *host, struct failure *failure)
{
    (void)probe, (void)failure;
    host->xcr0 = host->state = host->offered;
    return true;
}

static int blank_file(void)
{
    int fd = memfd_create("no-kvm", MFD_CLOEXEC);

    return fd < 0 || ftruncate(fd, DOUBLE_RUN_SIZE) ? -1 : fd;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open(const char *path, int flags, ...)
{
    return strcmp(path, "/dev/kvm") == 0 ? blank_file() : openat(AT_FDCWD, path, flags, 0600);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ioctl(int fd, unsigned long request, ...)
{
    static _Alignas(64) char registers[sizeof(struct kvm_xsave)];
    va_list args;

    (void)fd;
    va_start(args, request);

    void *arg = va_arg(args, void *);

    va_end(args);
    switch (request) {
    case KVM_RUN:
        errno = EINTR;
        return play_guest() ? 0 : -1;
    case KVM_CREATE_VM:
    case KVM_CREATE_VCPU:
        return blank_file();
    case KVM_GET_VCPU_MMAP_SIZE:
        return DOUBLE_RUN_SIZE;
    case KVM_CHECK_EXTENSION:
        if ((uint32_t)(uintptr_t)arg == KVM_CAP_NR_MEMSLOTS)
            return DOUBLE_SLOTS;
        return (uint32_t)(uintptr_t)arg == KVM_CAP_SYNC_REGS ? KVM_SYNC_X86_VALID_FIELDS : 0;
    case KVM_GET_SUPPORTED_CPUID:
        ((struct kvm_cpuid2 *)arg)->nent = 2;
        ((struct kvm_cpuid2 *)arg)->entries[1] =
            (struct kvm_cpuid_entry2){.function = 0xd, .index = 1};
        ((struct kvm_cpuid2 *)arg)->entries[0] =
            (struct kvm_cpuid_entry2){.function = 0xd, .eax = (uint32_t)DOUBLE_XCR0};
        return 0;
    case KVM_SET_MSRS:
        return (int)((struct kvm_msrs *)arg)->nmsrs;
    case KVM_GET_SREGS:
        memset(arg, 0, sizeof(struct kvm_sregs));
        return 0;
    case KVM_GET_XSAVE:
        memcpy(arg, registers, sizeof(registers));
        return 0;
    case KVM_SET_XSAVE:
        check_image(memcpy(registers, arg, sizeof(registers)));
        return 0;
    default:
        errno = ENOTTY;
        return _IOC_TYPE(request) == KVMIO && request != KVM_GET_STATS_FD ? 0 : -1;
    }
}

#endif
