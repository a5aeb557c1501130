/*
 * Linux's system calls, as the monitor answers them. A handler runs under the machine's lock, and
 * returns a result, -errno or one of task/call.h's. To add one, write it and give it a row:
 *
 *     SYSCALL(close, int fd) { return file_close(thread->process, fd); }
 *     const struct syscall io_calls[] = {CALL(close), ..., {0}};
 *
 * Other handlers call it as sys_close(thread, fd).
 */
#ifndef VMM_SYS_SYSCALL_H
#define VMM_SYS_SYSCALL_H

#include <errno.h>
#include <sys/syscall.h>

#include "vmm/mm/access.h"
#include "vmm/task/guest.h"

struct syscall {
    uint32_t number;
    long (*handler)(struct thread *thread, const uint64_t *arguments);
};

/* clang-format off */
#define CALL(name)             {SYS_##name, call_##name}
#define CALL_AS(name, handler) {SYS_##name, call_##handler}

#define THREAD_PARAMETER struct thread *thread __attribute__((unused))
#define SEVENTH(a, b, c, d, e, f, g, ...) g
#define ARGUMENTS_1 arg[0]
#define ARGUMENTS_2 ARGUMENTS_1, arg[1]
#define ARGUMENTS_3 ARGUMENTS_2, arg[2]
#define ARGUMENTS_4 ARGUMENTS_3, arg[3]
#define ARGUMENTS_5 ARGUMENTS_4, arg[4]
#define ARGUMENTS_6 ARGUMENTS_5, arg[5]
#define ARGUMENTS(count)    ARGUMENTS_OF(count)
#define ARGUMENTS_OF(count) ARGUMENTS_##count

/* Each register is cut to its parameter's type, as Linux cuts it. */
#define SYSCALL(name, ...)                                                                    \
    static long sys_##name(THREAD_PARAMETER, __VA_ARGS__);                                    \
    _Pragma("GCC diagnostic push")                                                            \
    _Pragma("GCC diagnostic ignored \"-Wconversion\"")                                        \
    _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"")                                   \
    static long call_##name(struct thread *thread, const uint64_t *arg)                       \
    {                                                                                         \
        /* NOLINTNEXTLINE(bugprone-narrowing-conversions) */                                  \
        return sys_##name(thread, ARGUMENTS(SEVENTH(__VA_ARGS__, 6, 5, 4, 3, 2, 1, 0)));      \
    }                                                                                         \
    _Pragma("GCC diagnostic pop")                                                             \
    static long sys_##name(THREAD_PARAMETER, __VA_ARGS__)

#define SYSCALL0(name)                                                                        \
    static long sys_##name(THREAD_PARAMETER);                                                 \
    static long call_##name(struct thread *thread, const uint64_t *arg)                       \
    {                                                                                         \
        (void)arg;                                                                            \
        return sys_##name(thread);                                                            \
    }                                                                                         \
    static long sys_##name(THREAD_PARAMETER)
/* clang-format on */

/* Where a Linux process's addresses end. Those from USER_TOP on are valid, and never mapped. */
#define USER_END ((UINT64_C(1) << 47) - PAGE)

/* One value to or from the calling thread: 0 or -EFAULT. */
#define get_value(thread, address, value) \
    guest_read((thread)->space, (value), (address), sizeof(*(value)))
#define put_value(thread, address, value) \
    guest_write((thread)->space, (address), (value), sizeof(*(value)))

#endif
