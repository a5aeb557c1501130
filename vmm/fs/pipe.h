/* Pipes, and pairs of sockets. They live in the monitor, so waiting on one holds nobody up. */
#ifndef VMM_PIPE_H
#define VMM_PIPE_H

#include "vmm/fs/descriptors.h"

/* A pipe or, with a `socket_type`, a connected pair. `flags` has O_NONBLOCK and O_CLOEXEC. */
int pipe_open(struct process *process, int socket_type, int flags, int fds[2]);

/* Opens a named pipe at once. pipe_await_other_end() then does the waiting. */
int pipe_open_named(struct process *process, struct node *node, const char *path, int flags,
                    bool close_on_exec);

/* Gives `fd` when open() may return it. If a signal comes first, it closes `fd`. */
long pipe_await_other_end(struct thread *thread, int fd);

/* Whether the file is an end of any of these. */
bool is_pipe(const struct file *file);

/*
 * As recv() and send(), with MSG_DONTWAIT, MSG_NOSIGNAL, MSG_PEEK, MSG_WAITALL and MSG_TRUNC. A
 * message that does not fit is cut.
 */
long pipe_receive(struct thread *thread, struct file *file, const struct transfer *to, int flags);
long pipe_send(struct thread *thread, struct file *file, const struct transfer *from, int flags);

void pipe_shut(struct file *file, bool reading, bool writing);

/* As FIONREAD, F_GETPIPE_SZ and F_SETPIPE_SZ. */
int pipe_waiting(const struct file *file);
int pipe_size(const struct file *file);
int pipe_resize(struct file *file, uint64_t size);

#endif
