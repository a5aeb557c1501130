/* An epoll set. Results are Linux's: a number or -errno. */
#ifndef VMM_EPOLL_H
#define VMM_EPOLL_H

#include <sys/epoll.h>

#include "vmm/fs/descriptors.h"

int epoll_open(struct process *process, bool close_on_exec);
bool is_epoll(const struct file *file);

/* As epoll_ctl(), where `fd` is the descriptor of `file`. */
long epoll_change(struct thread *thread, struct file *set, int operation, int fd, struct file *file,
                  struct epoll_event event);

/* Takes what is ready, and does not wait. The set's `readers` are woken when there may be more. */
int epoll_collect(struct thread *thread, struct file *set, struct epoll_event *events,
                  int capacity);

#endif
