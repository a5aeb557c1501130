#include "vmm/fs/locks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "vmm/fs/dirs.h"
#include "vmm/task/guest.h"

#define RANGES_MAX     4096 /* on one file */
#define DEADLOCK_DEPTH 10   /* as in Linux */
/* A host program does not tell us when it lets go. */
#define RETRY_NS (10 * MILLISECOND)

struct range {
    const void *owner;
    const struct process *process; /* the same, for a POSIX lock; otherwise NULL */
    short type;
    off_t first, last;
};

/* It exists while it has a range. flock() has one of its own. */
struct locked_file {
    LIST_ENTRY(locked_file) link;
    dev_t device;
    ino_t inode;
    bool whole;
    int host_fd; /* which holds the sum; -1 for a file that the host cannot see */
    int host_access;
    struct range *ranges;
    size_t count;
    struct thread_list waiters; /* a POSIX waiter's `done` is the owner that is in its way */
};

static struct locked_file *find(const struct dirs *dirs, const struct file *file, bool whole)
{
    struct locked_file *locked;

    LIST_FOREACH (locked, &dirs->locked_files, link)
        if (locked->device == file->device && locked->inode == file->inode &&
            locked->whole == whole)
            break;
    return locked;
}

static struct range range_of(const struct process *process, const struct file *file,
                             struct lock_request request)
{
    bool posix = request.kind == LOCK_POSIX;

    return (struct range){posix ? (const void *)process : file, posix ? process : NULL,
                          request.type, request.first, request.last};
}

static struct flock flock_of(struct range range)
{
    return (struct flock){.l_type = range.type,
                          .l_start = range.first,
                          .l_len = range.last == LOCK_END ? 0 : range.last - range.first + 1};
}

static bool overlap(const struct range *a, const struct range *b)
{
    return a->first <= b->last && b->first <= a->last;
}

static const struct range *obstacle(const struct locked_file *locked, const struct range *wanted)
{
    for (size_t i = 0; locked && wanted->type != F_UNLCK && i < locked->count; i++) {
        const struct range *held = &locked->ranges[i];

        if (held->owner != wanted->owner && overlap(held, wanted) &&
            (held->type == F_WRLCK || wanted->type == F_WRLCK))
            return held;
    }
    return NULL;
}

static int host_set(const struct locked_file *locked, struct range range)
{
    struct flock lock = flock_of(range);
    int operation = range.type == F_UNLCK ? LOCK_UN : range.type == F_RDLCK ? LOCK_SH : LOCK_EX;

    if (lock.l_type == F_RDLCK && locked->host_access == O_WRONLY)
        lock.l_type = F_WRLCK;
    if (locked->host_fd < 0 || (locked->whole ? flock(locked->host_fd, operation | LOCK_NB)
                                              : fcntl(locked->host_fd, F_OFD_SETLK, &lock)) == 0)
        return 0;
    return errno == EACCES ? -EAGAIN : -errno;
}

/* Closing is not enough: a guest's descriptor or a mapping may share the open file. */
static void host_leave(const struct locked_file *locked)
{
    host_set(locked, (struct range){.type = F_UNLCK, .last = LOCK_END});
    if (locked->host_fd >= 0)
        close(locked->host_fd);
}

/* Unlocks the parts of a range that nobody holds any more. */
static void host_trim(const struct locked_file *locked, struct range range)
{
    for (off_t end = range.last;; range.first = range.last + 1) {
        const struct range *cover = NULL;

        range.last = end;
        for (size_t i = 0; !cover && i < locked->count; i++) {
            const struct range *held = &locked->ranges[i];

            if (overlap(held, &range) && held->first <= range.first)
                cover = held;
            else if (overlap(held, &range))
                range.last = held->first - 1;
        }
        if (cover)
            range.last = cover->last;
        else
            host_set(locked, range);
        if (range.last >= end)
            return;
    }
}

/* The sum moves to this file if it has no holder yet, or one that cannot take a write lock. */
static int host_prepare(struct locked_file *locked, const struct file *file, short type)
{
    struct locked_file old = *locked;

    if (file->node || file->host_fd < 0 ||
        (old.host_fd >= 0 && (old.whole || type != F_WRLCK || old.host_access != O_RDONLY)))
        return 0;

    int fd = fcntl(file->host_fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        return -ENOLCK;
    locked->host_fd = fd;
    locked->host_access = file->flags & ACCESS_MODE;
    if (locked->host_access == O_WRONLY)
        host_set(&old, (struct range){.type = F_UNLCK, .last = LOCK_END});
    for (size_t i = 0; i < locked->count; i++)
        host_set(locked, locked->ranges[i]);
    host_leave(&old);
    return 0;
}

/* Replaces what the owner has in the range. There is room for two more, unless nothing splits. */
static void apply(struct locked_file *locked, struct range new)
{
    for (size_t i = locked->count; i-- > 0;) {
        struct range *held = &locked->ranges[i], old = *held;
        bool joins = old.type == new.type &&old.first - 1 <= new.last &&new.first - 1 <= old.last;

        if (old.owner != new.owner || !(joins || overlap(&old, &new)))
            continue;
        *held = locked->ranges[--locked->count];
        if (joins) {
            new.first = old.first < new.first ? old.first : new.first;
            new.last = old.last > new.last ? old.last : new.last;
        }
        if (old.first < new.first) {
            locked->ranges[locked->count] = old;
            locked->ranges[locked->count++].last = new.first - 1;
        }
        if (old.last > new.last) {
            locked->ranges[locked->count] = old;
            locked->ranges[locked->count++].first = new.last + 1;
        }
    }
    if (new.type != F_UNLCK)
        locked->ranges[locked->count++] = new;
    if (new.type != F_WRLCK)
        sched_wake_all(&locked->waiters);
}

static void drop_if_empty(struct locked_file *locked)
{
    if (locked->count)
        return;
    host_leave(locked);
    LIST_REMOVE(locked, link);
    free(locked->ranges);
    free(locked);
}

static void release_all(struct locked_file *locked, const void *owner)
{
    const struct range all = {.owner = owner, .type = F_UNLCK, .last = LOCK_END};
    size_t i = 0;

    while (locked && i < locked->count && locked->ranges[i].owner != owner)
        i++;
    if (!locked || i == locked->count)
        return;
    apply(locked, all);
    host_trim(locked, all);
    drop_if_empty(locked);
}

void locks_close(struct process *process, struct file *file)
{
    const struct dirs *dirs = process->guest->commons->dirs;

    if (!(file->flags & O_PATH))
        release_all(find(dirs, file, false), process);
    if (!file->references) {
        release_all(find(dirs, file, false), file);
        release_all(find(dirs, file, true), file);
    }
}

static uintptr_t awaited_by(const struct dirs *dirs, uintptr_t process)
{
    const struct locked_file *locked;
    const struct thread *thread;

    LIST_FOREACH (locked, &dirs->locked_files, link)
        TAILQ_FOREACH (thread, &locked->waiters, sched.link)
            if ((uintptr_t)thread->process == process && thread->call.done)
                return thread->call.done;
    return 0;
}

static long wait_behind(struct thread *thread, struct locked_file *locked, const struct range *held,
                        bool is_posix)
{
    uintptr_t next = thread->call.done = is_posix ? (uintptr_t)held->process : 0;

    for (int i = 0; next && i < DEADLOCK_DEPTH; i++)
        if ((next = awaited_by(thread->commons->dirs, next)) == (uintptr_t)thread->process)
            return -EDEADLK;
    thread->call.deadline = NEVER;
    return call_wait_restartable(thread, WAIT_IO, 0, &locked->waiters);
}

static struct locked_file *create(struct dirs *dirs, const struct file *file, bool whole)
{
    struct locked_file *locked = malloc(sizeof(*locked));

    if (locked) {
        *locked = (struct locked_file){
            .device = file->device, .inode = file->inode, .whole = whole, .host_fd = -1};
        TAILQ_INIT(&locked->waiters);
        LIST_INSERT_HEAD(&dirs->locked_files, locked, link);
    }
    return locked;
}

static int grant(struct locked_file *locked, const struct file *file, struct range range)
{
    struct range *ranges = locked->count >= RANGES_MAX && range.type != F_UNLCK
                               ? NULL
                               : reallocarray(locked->ranges, locked->count + 2, sizeof(*ranges));
    int error = 0;

    if (!ranges)
        return -ENOLCK;
    locked->ranges = ranges;
    if (range.type != F_UNLCK &&
        ((error = host_prepare(locked, file, range.type)) || (error = host_set(locked, range))))
        return error;
    apply(locked, range);
    if (range.type == F_UNLCK)
        host_trim(locked, range);
    return 0;
}

long locks_set(struct thread *thread, struct file *file, struct lock_request request, bool waits)
{
    struct dirs *dirs = thread->commons->dirs;
    struct range range = range_of(thread->process, file, request);
    bool whole = request.kind == LOCK_WHOLE;

    /* As in Linux, flock() gives up a shared lock before it tries for an exclusive one. */
    if (whole && range.type == F_WRLCK && obstacle(find(dirs, file, true), &range))
        release_all(find(dirs, file, true), file);

    struct locked_file *locked = find(dirs, file, whole);
    const struct range *held = obstacle(locked, &range);

    if (held)
        return waits ? wait_behind(thread, locked, held, request.kind == LOCK_POSIX) : -EAGAIN;
    if (!locked && !(locked = create(dirs, file, whole)))
        return -ENOLCK;

    int error = grant(locked, file, range);

    /* The host has done the same. */
    if (error && whole)
        apply(locked, (struct range){.owner = file, .type = F_UNLCK, .last = LOCK_END});
    drop_if_empty(locked);
    if (error != -EAGAIN || !waits)
        return error;
    thread->call.deadline = now_ns() + RETRY_NS;
    return call_wait_restartable(thread, WAIT_IO, 0, NULL);
}

int locks_test(struct process *process, struct file *file, struct lock_request request,
               struct flock *answer)
{
    const struct locked_file *locked = find(process->guest->commons->dirs, file, false);
    struct range range = range_of(process, file, request);
    const struct range *held = obstacle(locked, &range);
    struct flock found = flock_of(held ? *held : range);
    int fd = locked ? locked->host_fd : file->host_fd;

    /* A process outside the guest has no id inside it. */
    if (held) {
        found.l_pid = !held->process                           ? -1
                      : held->process->guest == process->guest ? held->process->pid
                                                               : 0;
    } else if (fd < 0) {
        found.l_type = F_UNLCK;
    } else if (fcntl(fd, F_OFD_GETLK, &found)) {
        return -errno;
    } else if (found.l_pid > 0) {
        found.l_pid = 0;
    }
    if (found.l_type == F_UNLCK)
        answer->l_type = F_UNLCK;
    else
        *answer = found;
    return 0;
}
