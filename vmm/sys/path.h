/* What the calls on a path share. */
#ifndef VMM_SYS_PATH_H
#define VMM_SYS_PATH_H

#include <fcntl.h>

#include "vmm/fs/place.h"
#include "vmm/sys/syscall.h"

/* Reads a path from the guest, and goes on as place_find(). */
int path_find(struct thread *thread, int dirfd, guest_addr from, int flags, struct place *place);

/* As fstatat(). */
int path_stat(struct thread *thread, int dirfd, guest_addr path, int flags, struct stat *st);

static inline int follow_unless(int at_flags)
{
    return at_flags & AT_SYMLINK_NOFOLLOW ? 0 : FIND_FOLLOW;
}

#endif
