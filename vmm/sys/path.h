/* What the calls on a path share. */
#ifndef VMM_SYS_PATH_H
#define VMM_SYS_PATH_H

#include <fcntl.h>

#include "vmm/sys/syscall.h"

#define PERMISSIONS 0777 /* a guest makes no set-user-ID file */

/* Reads a path from the guest, and finds its folder. Even on failure `place->path` is a string. */
int path_locate(struct thread *thread, int dirfd, guest_addr from, struct place *place);

/* An O_PATH descriptor of the host's, or -errno. */
int path_look_up(struct thread *thread, int dirfd, guest_addr path, int flags, struct place *place);

/* Closes `fd`, and turns the result of a host call on it into a guest's. */
long closing(int fd, long result);

#endif
