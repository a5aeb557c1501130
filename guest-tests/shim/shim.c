#include "guest-tests/shim/shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/kvm.h>
#include <linux/mman.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest-tests/shim/host.h"

/* The headers that declare these may also redirect them, or define them inline. */
char *getenv(const char *name);
void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void *realloc(void *old, size_t size);
void *aligned_alloc(size_t alignment, size_t size);
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int ioctl(int fd, unsigned long request, ...);
int open(const char *path, int flags, ...);

enum {
    DESCRIPTORS = 1024,
    CR0_TS = 1 << 3,
    CR3_CLOSED_VIEW = 1 << 12,
    RING0_TOP_BITS = 0x7f, /* of its 48-bit addresses */
    RING0_RESUME = 0x50,
    XMM7_OFFSET = 160 + 7 * 16,
    LARGEST_IMAGE = 16 << 10,
};

static struct shim unshared, *shim = &unshared;
static bool vm_has_run;
static struct vcpu {
    bool exists;
    struct kvm_run *run;
} vcpus[DESCRIPTORS];

/* The counts go to a mapped file, because fpuvm's own filter forbids most system calls. */
__attribute__((constructor)) static void attach(void)
{
    unshared.wide = getenv("FPUVM_SHIM_WIDE");

    long fd = syscall(SYS_openat, AT_FDCWD, getenv("FPUVM_SHIM"), O_RDWR);

    if (fd < 0 && unshared.wide)
        return;

    long shared =
        syscall(SYS_mmap, NULL, sizeof(*shim), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);

    if (shared == -1)
        __builtin_trap();
    close((int)fd);
    shim = (struct shim *)shared;
    shim->wide |= unshared.wide;
}

static bool fails(enum shim_call call)
{
    if (++shim->calls[call] != shim->at || shim->action != SHIM_FAIL || shim->call != call)
        return false;
    errno = ENOMEM;
    return true;
}

#define ALLOCATOR(name, parameters, ...)                          \
    void *name parameters                                         \
    {                                                             \
        static __typeof__(name) *next;                            \
                                                                  \
        if (!next)                                                \
            next = (__typeof__(next))dlsym(RTLD_NEXT, #name);     \
        return fails(SHIM_ALLOCATION) ? NULL : next(__VA_ARGS__); \
    }

ALLOCATOR(malloc, (size_t size), size)
ALLOCATOR(calloc, (size_t count, size_t size), count, size)
ALLOCATOR(realloc, (void *old, size_t size), old, size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), alignment, size)

static struct vcpu *find_vcpu(long fd)
{
    return fd >= 0 && fd < DESCRIPTORS && vcpus[fd].exists ? &vcpus[fd] : NULL;
}

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    long result =
        fails(SHIM_MMAP) ? -1 : syscall(SYS_mmap, address, size, protection, flags, fd, offset);

    if (find_vcpu(fd))
        vcpus[fd].run = (struct kvm_run *)result;
    return (void *)result;
}

int open(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);

    unsigned mode = va_arg(rest, unsigned);

    va_end(rest);
    if (shim->action == SHIM_NO_KVM && !strcmp(path, "/dev/kvm")) {
        errno = shim->error;
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static bool due(enum shim_action action)
{
    return shim->action == action && shim->vcpus == shim->vcpu && shim->entries >= shim->at;
}

static void read_marks(int fd, const struct kvm_run *run)
{
    _Alignas(64) uint8_t image[LARGEST_IMAGE];
    uint64_t mark;

    if (syscall(SYS_ioctl, fd, KVM_GET_XSAVE2, image) &&
        syscall(SYS_ioctl, fd, KVM_GET_XSAVE, image))
        __builtin_trap();
    memcpy(&mark, image + XMM7_OFFSET, sizeof(mark));
    if (mark && mark == run->s.regs.regs.r15)
        shim->own_marks++;
    else if ((mark & SHIM_MARK_MASK) == SHIM_MARK)
        shim->foreign_marks++;
}

static void check_first_run(const struct kvm_run *run)
{
    sigset_t blocked;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    shim->first_runs++;
    shim->unsafe_first_runs += !run->immediate_exit || !sigismember(&blocked, SIGURG) ||
                               !sigismember(&blocked, SIGALRM) || !sigismember(&blocked, SIGWINCH);
    vm_has_run = true;
}

/* The control registers go in through sregs, or through RCX and RAX to ring 0's way back. */
static void clear_controls(struct kvm_run *run, uint64_t cr0, uint64_t cr3)
{
    struct kvm_sync_regs *sync = &run->s.regs;

    if (sync->regs.rip == ((uint64_t)RING0_TOP_BITS << 40 | RING0_RESUME)) {
        sync->regs.rcx &= ~cr0;
        sync->regs.rax &= ~cr3;
    }
    if ((sync->sregs.cr0 & cr0) || (sync->sregs.cr3 & cr3)) {
        sync->sregs.cr0 &= ~cr0;
        sync->sregs.cr3 &= ~cr3;
        run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    }
}

static int enter(int fd, struct kvm_run *run)
{
    if (!vm_has_run)
        check_first_run(run);
    shim->entries++;
    shim->sregs_writes += (run->kvm_dirty_regs & KVM_SYNC_X86_SREGS) != 0;
    if (due(SHIM_READ_MARKS))
        read_marks(fd, run);
    if (due(SHIM_OPEN_GATE))
        clear_controls(run, CR0_TS, CR3_CLOSED_VIEW);
    if (shim->action == SHIM_IGNORE_TS)
        clear_controls(run, CR0_TS, 0);
    return (int)syscall(SYS_ioctl, fd, KVM_RUN, 0L);
}

static int vcpu_ioctl(int fd, unsigned request, void *argument)
{
    bool get = request == KVM_GET_XSAVE || request == KVM_GET_XSAVE2;

    if (request == KVM_RUN)
        return enter(fd, vcpus[fd].run);
    if (get)
        shim->gets++;
    else if (request == KVM_SET_XSAVE)
        shim->sets++;
    else
        shim->other_ioctls++;
    if ((get && due(SHIM_DROP_SAVE)) || (request == KVM_SET_XSAVE && due(SHIM_DROP_RESTORE)))
        return 0;
    shim->sregs_writes += request == KVM_SET_SREGS;
    if (request == KVM_SET_SREGS && shim->action == SHIM_IGNORE_TS)
        ((struct kvm_sregs *)argument)->cr0 &= ~(uint64_t)CR0_TS;
    if (shim->wide)
        host_widen(request, argument);

    int result = (int)syscall(SYS_ioctl, fd, request, argument);

    if (get && due(SHIM_FLIP_BIT))
        ((uint8_t *)argument)[shim->bit / 8] ^= (uint8_t)(1 << shim->bit % 8);
    return result;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;

    va_start(rest, request);

    void *argument = va_arg(rest, void *);

    va_end(rest);
    if (fails(SHIM_IOCTL))
        return -1;
    if (find_vcpu(fd) && _IOC_TYPE(request) == KVMIO && _IOC_NR(request) >= _IOC_NR(KVM_RUN))
        return vcpu_ioctl(fd, (unsigned)request, argument);

    long result = syscall(SYS_ioctl, fd, request, argument);

    if (request == KVM_CREATE_VM) {
        shim->vms++;
        vm_has_run = false;
        memset(vcpus, 0, sizeof(vcpus));
    }
    if (request == KVM_CREATE_VCPU && result >= 0 && result < DESCRIPTORS) {
        shim->vcpus++;
        shim->entries = shim->gets = shim->sets = shim->other_ioctls = shim->sregs_writes = 0;
        vcpus[result].exists = true;
    }
    return host_answer(shim, (unsigned)request, argument, (int)result);
}
