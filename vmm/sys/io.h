/* What the calls on a descriptor share. */
#ifndef VMM_SYS_IO_H
#define VMM_SYS_IO_H

#include "vmm/sys/syscall.h"

/* One buffer of `size` bytes or, with `vector`, a list of `size` buffers. 0 or -errno. */
int describe_transfer(struct thread *thread, guest_addr start, uint64_t size, bool vector,
                      struct transfer *transfer);

/* As pipe2(), or with a `socket_type` as socketpair(). */
int open_pair(struct thread *thread, int socket_type, int flags, guest_addr to);

#endif
