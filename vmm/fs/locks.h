/*
 * Locks on files: POSIX's, OFD locks and flock()'s. The monitor settles them between all guests'
 * processes, and holds their sum on the host, against other programs.
 */
#ifndef VMM_LOCKS_H
#define VMM_LOCKS_H

#include <fcntl.h>

#include "vmm/fs/descriptors.h"

#define LOCK_END INT64_MAX

struct lock_request {
    enum lock_kind {
        LOCK_POSIX, /* belongs to the process */
        LOCK_OFD,   /* belongs to the open file, and meets POSIX locks */
        LOCK_WHOLE, /* belongs to the open file, and meets only its own kind */
    } kind;
    short type;        /* F_RDLCK, F_WRLCK or F_UNLCK */
    off_t first, last; /* bytes */
};

/* 0 or -errno. With `waits` it may block the thread, as a system call does. */
long locks_set(struct thread *thread, struct file *file, struct lock_request request, bool waits);

/* Describes a lock that is in the way, or only sets `l_type` to F_UNLCK. 0 or -errno. */
int locks_test(struct process *process, struct file *file, struct lock_request request,
               struct flock *answer);

/* The process has closed a descriptor of `file`, whose `references` no longer count it. */
void locks_close(struct process *process, struct file *file);

#endif
