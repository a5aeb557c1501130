/* Pairs of sockets. There is no networking, and no socket has an address. */
#include <sys/socket.h>

#include "vmm/fs/pipe.h"
#include "vmm/sys/io.h"

#define TYPE_BITS 0xf
#define MESSAGE_FLAGS \
    (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_PEEK | MSG_WAITALL | MSG_TRUNC | MSG_CMSG_CLOEXEC | MSG_EOR)

/* struct msghdr, with a guest's pointers. */
struct message {
    guest_addr name;
    uint32_t name_size;
    guest_addr vector;
    uint64_t count;
    guest_addr control;
    uint64_t control_size;
    int flags;
};

static long refuse_family(struct thread *thread, int family)
{
    const char *name = family == AF_UNIX      ? "AF_UNIX"
                       : family == AF_INET    ? "AF_INET"
                       : family == AF_INET6   ? "AF_INET6"
                       : family == AF_NETLINK ? "AF_NETLINK"
                                              : NULL;

    return name ? call_unsupported(thread, -EAFNOSUPPORT, "%s", name)
                : call_unsupported(thread, -EAFNOSUPPORT, "%d", family);
}

/* glibc asks for such a socket whenever it looks up a user. That is not worth a mention. */
SYSCALL(socket, int family, int type_and_flags)
{
    return family == AF_UNIX && (type_and_flags & SOCK_NONBLOCK) ? -EAFNOSUPPORT
                                                                 : refuse_family(thread, family);
}

SYSCALL(socketpair, int family, int type_and_flags, int protocol, guest_addr to)
{
    int type = type_and_flags & TYPE_BITS;

    if (family != AF_UNIX)
        return refuse_family(thread, family);
    if (protocol && protocol != PF_UNIX)
        return -EPROTONOSUPPORT;
    if (type != SOCK_STREAM && type != SOCK_SEQPACKET && type != SOCK_DGRAM)
        return -ESOCKTNOSUPPORT;
    return open_pair(thread, type, type_and_flags & ~TYPE_BITS, to);
}

static int get_socket(const struct thread *thread, int fd, struct file **file)
{
    *file = file_get(thread->process, fd);
    return !*file ? -EBADF : is_pipe(*file) && (*file)->socket_type ? 0 : -ENOTSOCK;
}

static long prepare(struct thread *thread, int fd, const struct message *message, bool vector,
                    int flags, struct file **file, struct transfer *transfer)
{
    int error = get_socket(thread, fd, file);

    if (error)
        return error;
    if (flags & ~MESSAGE_FLAGS) {
        call_unsupported(thread, 0, "%#x", flags & ~MESSAGE_FLAGS);
        return -EOPNOTSUPP;
    }
    if (vector && message->count > PIECES_MAX)
        return -EMSGSIZE;
    return describe_transfer(thread, message->vector, message->count, vector, transfer);
}

static long send_to(struct thread *thread, int fd, const struct message *message, bool vector,
                    int flags)
{
    struct transfer from;
    struct file *file;
    long error = prepare(thread, fd, message, vector, flags, &file, &from);

    if (error || (message->name && message->name_size))
        return error ? error : -EISCONN;
    if (message->control_size)
        return call_unsupported(thread, -EOPNOTSUPP, "control data");
    return pipe_send(thread, file, &from, flags);
}

SYSCALL(sendto, int fd, guest_addr from, uint64_t size, int flags, guest_addr name,
        uint32_t name_size)
{
    const struct message message = {
        .name = name, .name_size = name_size, .vector = from, .count = size};

    return send_to(thread, fd, &message, false, flags);
}

SYSCALL(sendmsg, int fd, guest_addr at, int flags)
{
    struct message message;

    return get_value(thread, at, &message) ? -EFAULT : send_to(thread, fd, &message, true, flags);
}

SYSCALL(recvfrom, int fd, guest_addr start, uint64_t size, int flags, guest_addr name,
        guest_addr name_size)
{
    const struct message message = {.vector = start, .count = size};
    struct transfer to;
    struct file *file;
    long result = prepare(thread, fd, &message, false, flags, &file, &to);

    if (!result)
        result = pipe_receive(thread, file, &to, flags);
    return result >= 0 && name && put_value(thread, name_size, &(uint32_t){0}) ? -EFAULT : result;
}

SYSCALL(recvmsg, int fd, guest_addr at, int flags)
{
    struct message message;
    struct transfer to;
    struct file *file;
    long size = get_value(thread, at, &message);

    if (size || (size = prepare(thread, fd, &message, true, flags, &file, &to)) ||
        (size = pipe_receive(thread, file, &to, flags | MSG_TRUNC)) < 0)
        return size;
    message.name_size = 0;
    message.control_size = 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): errors are negative */
    message.flags = (uint64_t)size > to.size ? MSG_TRUNC : 0;
    if (put_value(thread, at, &message))
        return -EFAULT;
    return flags & MSG_TRUNC ? size : (long)min_u64((uint64_t)size, to.size);
}

SYSCALL(shutdown, int fd, int how)
{
    struct file *file;
    int error = get_socket(thread, fd, &file);

    if (error || how < SHUT_RD || how > SHUT_RDWR)
        return error ? error : -EINVAL;
    pipe_shut(file, how != SHUT_WR, how != SHUT_RD);
    return 0;
}

/* The guest says at `size_at` how much room it has, and learns there how much there was. */
static int put_sized(struct thread *thread, guest_addr to, guest_addr size_at, const void *value,
                     int size)
{
    int room;

    if (get_value(thread, size_at, &room))
        return -EFAULT;
    if (room < 0)
        return -EINVAL;
    return guest_write(thread->space, to, value, (uint64_t)(room < size ? room : size))
               ? -EFAULT
               : put_value(thread, size_at, &size);
}

SYSCALL(getsockname, int fd, guest_addr to, guest_addr size_at)
{
    const sa_family_t family = AF_UNIX;
    struct file *file;
    int error = get_socket(thread, fd, &file);

    return error ? error : put_sized(thread, to, size_at, &family, sizeof(family));
}

SYSCALL(getsockopt, int fd, int level, int option, guest_addr to, guest_addr size_at)
{
    struct file *file;
    int value = 0, error = get_socket(thread, fd, &file);

    if (error)
        return error;
    if (level == SOL_SOCKET && option == SO_TYPE)
        value = file->socket_type;
    else if (level == SOL_SOCKET && option == SO_DOMAIN)
        value = AF_UNIX;
    else if (level == SOL_SOCKET && (option == SO_SNDBUF || option == SO_RCVBUF))
        value = pipe_size(file);
    else if (level != SOL_SOCKET || (option != SO_ERROR && option != SO_PROTOCOL))
        return call_unsupported(thread, -ENOPROTOOPT, "%d, %d", level, option);
    return put_sized(thread, to, size_at, &value, sizeof(value));
}

/* A buffer's size is only a wish in Linux too. */
SYSCALL(setsockopt, int fd, int level, int option)
{
    struct file *file;
    int error = get_socket(thread, fd, &file);

    if (error || (level == SOL_SOCKET && (option == SO_SNDBUF || option == SO_RCVBUF)))
        return error;
    return call_unsupported(thread, -ENOPROTOOPT, "%d, %d", level, option);
}

const struct syscall socket_calls[] = {
    CALL(socket),     CALL(socketpair),  CALL(sendto),
    CALL(sendmsg),    CALL(recvfrom),    CALL(recvmsg),
    CALL(shutdown),   CALL(getsockname), CALL_AS(getpeername, getsockname),
    CALL(getsockopt), CALL(setsockopt),  {0},
};
