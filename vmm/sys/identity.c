/* What a guest learns of itself and its world: a machine of its own. */
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "vmm/sys/syscall.h"

#define RANDOM_MAX (32 * MIB)
#define UNCHANGED  UINT32_MAX

SYSCALL0(getuid)
{
    return getuid();
}

SYSCALL0(geteuid)
{
    return geteuid();
}

SYSCALL0(getgid)
{
    return getgid();
}

SYSCALL0(getegid)
{
    return getegid();
}

static long put_ids(struct thread *thread, uint32_t real, uint32_t effective,
                    const guest_addr to[3])
{
    return put_value(thread, to[0], &real) || put_value(thread, to[1], &effective)
               ? -EFAULT
               : put_value(thread, to[2], &effective);
}

SYSCALL(getresuid, guest_addr real_to, guest_addr effective_to, guest_addr saved_to)
{
    return put_ids(thread, getuid(), geteuid(), (guest_addr[]){real_to, effective_to, saved_to});
}

SYSCALL(getresgid, guest_addr real_to, guest_addr effective_to, guest_addr saved_to)
{
    return put_ids(thread, getgid(), getegid(), (guest_addr[]){real_to, effective_to, saved_to});
}

SYSCALL0(getgroups)
{
    return 0;
}

/* Programs drop privileges that they might have. A guest has none, so only no change is allowed. */
static long keep(uint32_t own, uint32_t real, uint32_t effective, uint32_t saved)
{
    return (real == own || real == UNCHANGED) && (effective == own || effective == UNCHANGED) &&
                   (saved == own || saved == UNCHANGED)
               ? 0
               : -EPERM;
}

SYSCALL(setresuid, uid_t real, uid_t effective, uid_t saved)
{
    return keep(geteuid(), real, effective, saved);
}

SYSCALL(setresgid, gid_t real, gid_t effective, gid_t saved)
{
    return keep(getegid(), real, effective, saved);
}

SYSCALL(setuid, uid_t user)
{
    return user == geteuid() ? 0 : -EPERM;
}

SYSCALL(setgid, gid_t group)
{
    return group == getegid() ? 0 : -EPERM;
}

SYSCALL(uname, guest_addr to)
{
    const struct utsname names = {"Linux",  "fpuvm", "6.1.0", "fpuvm " FPUVM_VERSION,
                                  "x86_64", "(none)"};

    return put_value(thread, to, &names);
}

SYSCALL(sysinfo, guest_addr to)
{
    const struct guest_life *life = &thread->guest->life;
    struct sysinfo info;

    memset(&info, 0, sizeof(info)); /* its padding too */
    info.uptime = (uint32_t)(clock_ns(CLOCK_BOOTTIME) / SECOND);
    info.totalram = life->budget.limit;
    info.freeram = life->budget.limit - min_u64(life->budget.limit, life->budget.writable);
    info.procs = (unsigned short)life->process_count;
    info.mem_unit = 1;
    /* musl's struct goes on past the kernel's. */
    return guest_write(thread->space, to, &info,
                       round_up(offsetof(struct sysinfo, mem_unit) + sizeof(info.mem_unit), 8));
}

/* Through a buffer: libc may write the bytes itself, and would not survive a bad page. */
SYSCALL(getrandom, guest_addr to, uint64_t wanted, unsigned flags)
{
    uint64_t size = min_u64(wanted, RANDOM_MAX), done = 0;
    char bytes[PAGE];

    do {
        ssize_t got = getrandom(bytes, min_u64(size - done, sizeof(bytes)), flags);

        /* The monitor's own signals must not shorten it. */
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return -errno;
        if ((!done && guest_check(thread->space, to, size, PROT_WRITE)) ||
            guest_write(thread->space, to + done, bytes, (uint64_t)got))
            return -EFAULT;
        done += (uint64_t)got;
    } while (done < size);
    return (long)size;
}

/* A guest has no capabilities. Node asks, to learn whether it may trust its environment. */
SYSCALL(capget, guest_addr header, guest_addr to)
{
    static const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3];
    uint32_t version;

    if (get_value(thread, header, &version))
        return -EFAULT;
    if (version == _LINUX_CAPABILITY_VERSION_3)
        return to ? put_value(thread, to, &none) : 0;
    if (put_value(thread, header, &(uint32_t){_LINUX_CAPABILITY_VERSION_3}))
        return -EFAULT;
    return to ? -EINVAL : 0;
}

const struct syscall identity_calls[] = {
    CALL(capget),    CALL(getuid),    CALL(geteuid),   CALL(getgid),
    CALL(getegid),   CALL(getgroups), CALL(setuid),    CALL(setgid),
    CALL(setresuid), CALL(setresgid), CALL(uname),     CALL(sysinfo),
    CALL(getrandom), CALL(getresuid), CALL(getresgid), {0},
};
