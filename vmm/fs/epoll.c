#include "vmm/fs/epoll.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "vmm/fs/streams.h"
#include "vmm/task/guest.h"

#define EVENT_BITS 0xffff /* the rest say how they are told */

struct interest {
    struct watch watch;
    struct epoll *epoll;
    LIST_ENTRY(interest) link;
    TAILQ_ENTRY(interest) queue_link;
    int fd;
    struct epoll_event event;
    bool queued;
    bool spent; /* by EPOLLONESHOT */
};

struct epoll {
    struct file *file;
    struct budget *budget;
    LIST_HEAD(, interest) interests;
    /* Those that may be ready. The monitor's input does not say when it is, so it stays here. */
    TAILQ_HEAD(, interest) queue;
    size_t queued;
};

static void set_queued(struct interest *interest, bool queued)
{
    struct epoll *epoll = interest->epoll;

    if (queued && !interest->queued) {
        TAILQ_INSERT_TAIL(&epoll->queue, interest, queue_link);
        epoll->queued++;
    } else if (!queued && interest->queued) {
        TAILQ_REMOVE(&epoll->queue, interest, queue_link);
        epoll->queued--;
    }
    interest->queued = queued;
}

static void drop(struct interest *interest)
{
    watch_stop(&interest->watch);
    set_queued(interest, false);
    LIST_REMOVE(interest, link);
    budget_refund(interest->epoll->budget, sizeof(*interest));
    free(interest);
}

static void hear(struct watch *watch)
{
    struct interest *interest = watch->owner;

    if (!watch->file) {
        drop(interest);
    } else if (!interest->spent) {
        set_queued(interest, true);
        file_notify(interest->epoll->file, POLLIN);
    }
}

int epoll_collect(struct thread *thread, struct file *set, struct epoll_event *events, int capacity)
{
    struct epoll *epoll = set->epoll;
    int count = 0;

    for (size_t left = epoll->queued; left && count < capacity; left--) {
        struct interest *interest = TAILQ_FIRST(&epoll->queue);
        int ready = file_poll(thread, interest->watch.file, interest->watch.events);

        if (ready) {
            events[count++] = (struct epoll_event){(uint32_t)ready, interest->event.data};
            interest->spent = interest->event.events & EPOLLONESHOT;
        }
        /* What stays goes to the back, so that each gets its turn. */
        set_queued(interest, false);
        set_queued(interest, ready ? !(interest->event.events & (EPOLLET | EPOLLONESHOT))
                                   : stream_is_input(interest->watch.file));
    }
    return count;
}

static int poll_set(struct thread *thread, const struct file *file)
{
    const struct interest *interest;

    TAILQ_FOREACH (interest, &file->epoll->queue, queue_link)
        if (file_poll(thread, interest->watch.file, interest->watch.events))
            return POLLIN;
    return 0;
}

static void close_set(struct guest *guest, struct file *file)
{
    (void)guest;
    for (struct interest *interest = LIST_FIRST(&file->epoll->interests), *next; interest;
         interest = next) {
        next = LIST_NEXT(interest, link);
        drop(interest);
    }
    free(file->epoll);
}

static const struct file_ops set_ops = {.poll = poll_set, .close = close_set};

bool is_epoll(const struct file *file)
{
    return file->ops == &set_ops;
}

int epoll_open(struct process *process, bool close_on_exec)
{
    struct file file = file_prototype(process->guest, &set_ops, 0600, O_RDWR);

    file.seeking = SEEKS_IN_VAIN;
    if (!(file.epoll = calloc(1, sizeof(*file.epoll))))
        return -ENOMEM;
    file.epoll->budget = &process->guest->life.budget;
    TAILQ_INIT(&file.epoll->queue);

    int fd = file_add(process, &file, close_on_exec);

    if (fd >= 0)
        file.epoll->file = file_get(process, fd);
    return fd;
}

static struct interest *find(const struct epoll *epoll, int fd, const struct file *file)
{
    const struct watch *watch;

    LIST_FOREACH (watch, &file->watches, link) {
        struct interest *interest = watch->owner;

        if (watch->notify == hear && interest->epoll == epoll && interest->fd == fd)
            return interest;
    }
    return NULL;
}

static struct interest *add(struct epoll *epoll, int fd, struct file *file)
{
    struct interest *interest = malloc(sizeof(*interest));

    if (!interest || !budget_charge(epoll->budget, sizeof(*interest))) {
        free(interest);
        return NULL;
    }
    *interest =
        (struct interest){.watch = {.notify = hear, .owner = interest}, .epoll = epoll, .fd = fd};
    LIST_INSERT_HEAD(&epoll->interests, interest, link);
    watch_start(&interest->watch, file);
    return interest;
}

long epoll_change(struct thread *thread, struct file *set, int operation, int fd, struct file *file,
                  struct epoll_event event)
{
    /* Event loops learn from this that a file is always ready. */
    if (!file->ops->poll || S_ISREG(file->mode))
        return -EPERM;
    if (!is_epoll(set) || file == set || operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD)
        return -EINVAL;
    if (is_epoll(file))
        return call_unsupported(thread, -EINVAL, "a set in a set");

    struct interest *interest = find(set->epoll, fd, file);

    if (operation == EPOLL_CTL_ADD ? interest != NULL : interest == NULL)
        return interest ? -EEXIST : -ENOENT;
    if (operation == EPOLL_CTL_DEL) {
        drop(interest);
        return 0;
    }
    if (!interest && !(interest = add(set->epoll, fd, file)))
        return -ENOMEM;
    interest->event = event;
    interest->watch.events = (int)(event.events & EVENT_BITS);
    interest->spent = false;
    if (stream_is_input(file) || file_poll(thread, file, interest->watch.events))
        hear(&interest->watch);
    return 0;
}
