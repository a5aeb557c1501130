/* fcntl, flock and ioctl. */
#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vmm/fs/locks.h"
#include "vmm/fs/pipe.h"
#include "vmm/fs/streams.h"
#include "vmm/sys/syscall.h"

#define SETTABLE_FLAGS (O_NONBLOCK | O_APPEND)

struct named_command {
    uint32_t number;
    const char *name;
};

/* clang-format off */
#define COMMAND(name) {name, #name}
/* clang-format on */

static const struct named_command other_fcntls[] = {
    COMMAND(F_SETOWN),      COMMAND(F_GETOWN),
    COMMAND(F_SETSIG),      COMMAND(F_GETSIG),
    COMMAND(F_SETOWN_EX),   COMMAND(F_GETOWN_EX),
    COMMAND(F_SETLEASE),    COMMAND(F_GETLEASE),
    COMMAND(F_NOTIFY),      COMMAND(F_ADD_SEALS),
    COMMAND(F_GET_SEALS),   COMMAND(F_GET_RW_HINT),
    COMMAND(F_SET_RW_HINT), {0},
};

static const struct named_command other_ioctls[] = {
    COMMAND(TCSETS),
    COMMAND(TCSETSW),
    COMMAND(TCSETSF),
    COMMAND(TCSETS2),
    COMMAND(TCSETSW2),
    COMMAND(TCSETSF2),
    COMMAND(TCSBRK),
    COMMAND(TCXONC),
    COMMAND(TCFLSH),
    COMMAND(TIOCSCTTY),
    COMMAND(TIOCNOTTY),
    COMMAND(TIOCSPGRP),
    COMMAND(TIOCGSID),
    COMMAND(TIOCOUTQ),
    COMMAND(TIOCSTI),
    COMMAND(TIOCSWINSZ),
    COMMAND(TIOCGPTN),
    COMMAND(FIOASYNC),
    COMMAND(FIOQSIZE),
    COMMAND(FICLONE),
    COMMAND(FIGETBSZ),
    COMMAND(FS_IOC_GETFLAGS),
    COMMAND(FS_IOC_SETFLAGS),
    COMMAND(BLKGETSIZE64),
    {0},
};

static long unsupported(struct thread *thread, long error, const struct named_command *names,
                        uint32_t number)
{
    while (names->name && names->number != number)
        names++;
    return names->name ? call_unsupported(thread, error, "%s", names->name)
                       : call_unsupported(thread, error, "%#x", number);
}

static int describe_range(struct file *file, const struct flock *lock, struct lock_request *request)
{
    struct stat st = {0};
    off_t from = 0;

    if (lock->l_whence == SEEK_CUR)
        from = file_seek(file, 0, SEEK_CUR);
    else if (lock->l_whence == SEEK_END && file_stat(file, &st) == 0)
        from = st.st_size;
    else if (lock->l_whence != SEEK_SET)
        return -EINVAL;
    if (__builtin_add_overflow(from < 0 ? 0 : from, lock->l_start, &from))
        return -EOVERFLOW;
    if (from < 0 || (lock->l_len < 0 && from + lock->l_len < 0))
        return -EINVAL;
    if (lock->l_len > 0 && lock->l_len - 1 > LOCK_END - from)
        return -EOVERFLOW;
    request->first = lock->l_len < 0 ? from + lock->l_len : from;
    request->last = !lock->l_len ? LOCK_END : from + (lock->l_len < 0 ? -1 : lock->l_len - 1);
    request->type = lock->l_type;
    return lock->l_type == F_RDLCK || lock->l_type == F_WRLCK || lock->l_type == F_UNLCK ? 0
                                                                                         : -EINVAL;
}

static long lock_range(struct thread *thread, struct file *file, int command, guest_addr at)
{
    struct lock_request request = {.kind = command >= F_OFD_GETLK ? LOCK_OFD : LOCK_POSIX};
    int access = file->flags & ACCESS_MODE;
    struct flock lock;
    int error = get_value(thread, at, &lock);

    if (error || (error = describe_range(file, &lock, &request)))
        return error;
    if (request.kind == LOCK_OFD && lock.l_pid)
        return -EINVAL;
    if (command == F_GETLK || command == F_OFD_GETLK) {
        error =
            lock.l_type == F_UNLCK ? -EINVAL : locks_test(thread->process, file, request, &lock);
        return error ? error : put_value(thread, at, &lock);
    }
    if (lock.l_type != F_UNLCK && access == (lock.l_type == F_RDLCK ? O_WRONLY : O_RDONLY))
        return -EBADF;
    return locks_set(thread, file, request, command == F_SETLKW || command == F_OFD_SETLKW);
}

SYSCALL(flock, int fd, int operation)
{
    struct file *file = file_get(thread->process, fd);
    int what = operation & ~LOCK_NB;
    int type = what == LOCK_SH ? F_RDLCK : what == LOCK_EX ? F_WRLCK : F_UNLCK;

    if (type == F_UNLCK && what != LOCK_UN)
        return -EINVAL;
    if (!file)
        return -EBADF;
    return locks_set(thread, file, (struct lock_request){LOCK_WHOLE, (short)type, 0, LOCK_END},
                     !(operation & LOCK_NB));
}

static int set_flags(struct file *file, int flags)
{
    flags = (file->flags & ~SETTABLE_FLAGS) | (flags & SETTABLE_FLAGS);
    if (file->in_writable_dir && fcntl(file->host_fd, F_SETFL, flags))
        return -errno;
    file->flags = flags;
    return 0;
}

static long control_file(struct thread *thread, struct file *file, int command, uint64_t value)
{
    switch (command) {
    case F_SETFL:
        return set_flags(file, (int)value);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return lock_range(thread, file, command, value);
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
        if (!is_pipe(file) || file->socket_type)
            return -EBADF;
        return command == F_GETPIPE_SZ ? pipe_size(file) : pipe_resize(file, (uint32_t)value);
    default:
        return unsupported(thread, -EINVAL, other_fcntls, (uint32_t)command);
    }
}

SYSCALL(fcntl, int fd, int command, uint64_t value)
{
    struct process *process = thread->process;
    struct file *file = file_get_any(process, fd);

    if (!file)
        return -EBADF;
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        if ((uint32_t)value >= files_limit(process))
            return -EINVAL;
        return file_duplicate(process, file, (uint32_t)value, false, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return process->files.table[fd].close_on_exec;
    case F_SETFD:
        process->files.table[fd].close_on_exec = value & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return file->flags;
    default:
        return file->flags & O_PATH ? -EBADF : control_file(thread, file, command, value);
    }
}

/* A guest may ask about a terminal, and may not change it. */
static bool ask_host(const struct file *file, uint32_t request, struct termios2 *answer)
{
    return S_ISCHR(file->mode) && file->host_fd >= 0 &&
           syscall(SYS_ioctl, file->host_fd, request, answer) == 0;
}

static int ask_terminal(struct thread *thread, const struct file *file, uint32_t request,
                        guest_addr to, size_t size)
{
    struct termios2 answer = {0};

    return ask_host(file, request, &answer) ? guest_write(thread->space, to, &answer, size)
                                            : -ENOTTY;
}

/* Node puts back the settings that it found, and aborts on any error but EPERM. */
static long set_terminal(struct thread *thread, const struct file *file, uint32_t request,
                         guest_addr from, size_t size)
{
    struct termios2 now = {0}, wanted = {0};

    if (!ask_host(file, TCGETS2, &now))
        return unsupported(thread, -ENOTTY, other_ioctls, request);
    if (guest_read(thread->space, &wanted, from, size))
        return -EFAULT;
    return memcmp(&wanted, &now, size) ? unsupported(thread, -EPERM, other_ioctls, request) : 0;
}

static int count_waiting(struct thread *thread, struct file *file, guest_addr to)
{
    struct stat st;
    int count = 0;

    if (is_pipe(file))
        count = pipe_waiting(file);
    else if (S_ISREG(file->mode) && file_stat(file, &st) == 0)
        count = (int)(st.st_size - file_seek(file, 0, SEEK_CUR));
    else if (stream_is_input(file) ? ioctl(file->host_fd, FIONREAD, &count) : !S_ISFIFO(file->mode))
        return -ENOTTY;
    return put_value(thread, to, &count);
}

SYSCALL(ioctl, int fd, uint32_t request, guest_addr at)
{
    struct file *file = file_get(thread->process, fd);
    int on;

    if (!file)
        return -EBADF;
    switch (request) {
    case TCGETS:
        return ask_terminal(thread, file, request, at, sizeof(struct termios));
    case TCGETS2:
        return ask_terminal(thread, file, request, at, sizeof(struct termios2));
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
        return set_terminal(thread, file, request, at, sizeof(struct termios));
    case TCSETS2:
    case TCSETSW2:
    case TCSETSF2:
        return set_terminal(thread, file, request, at, sizeof(struct termios2));
    case TIOCGWINSZ:
        return ask_terminal(thread, file, request, at, sizeof(struct winsize));
    case TIOCGPGRP: /* no guest has a controlling terminal */
        return -ENOTTY;
    case FIOCLEX:
    case FIONCLEX:
        return sys_fcntl(thread, fd, F_SETFD, request == FIOCLEX);
    case FIONBIO:
        if (get_value(thread, at, &on))
            return -EFAULT;
        return set_flags(file, on ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK);
    case FIONREAD:
        return count_waiting(thread, file, at);
    default:
        return unsupported(thread, -ENOTTY, other_ioctls, request);
    }
}

const struct syscall control_calls[] = {CALL(fcntl), CALL(flock), CALL(ioctl), {0}};
