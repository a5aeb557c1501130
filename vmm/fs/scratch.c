#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/fs/host_file.h"
#include "vmm/fs/walk.h"
#include "vmm/task/guest.h"

#define BLOCK_SIZE 512

static struct name *name_at(const struct scratch_files *scratch, const char *path)
{
    for (size_t i = 0; i < scratch->count; i++)
        if (strcmp(scratch->names[i].path, path) == 0)
            return &scratch->names[i];
    return NULL;
}

struct node *scratch_find(const struct guest *guest, const char *path)
{
    const struct name *name = name_at(&guest->life.view.scratch, path);

    return name ? name->node : NULL;
}

/* A file is charged for its whole length, since a mapping can fill its holes unseen. */
static int set_size(struct guest *guest, struct node *node, uint64_t size)
{
    uint64_t old = round_up((uint64_t)node->stat.st_size, PAGE), new = round_up(size, PAGE);

    if (size > MEMORY_MAX || (new > old && !budget_charge(&guest->life.budget, new - old)))
        return -ENOSPC;
    if (new < old)
        budget_refund(&guest->life.budget, old - new);
    node->stat.st_size = (off_t)size;
    node->stat.st_blocks = (blkcnt_t)(new / BLOCK_SIZE);
    clock_gettime(CLOCK_REALTIME, &node->stat.st_mtim);
    node->stat.st_ctim = node->stat.st_mtim;
    return 0;
}

static void drop_if_unused(struct guest *guest, struct node *node)
{
    if (node->opens || node->stat.st_nlink)
        return;
    if (!source_take_charge(guest->commons->memory, &node->stat, &guest->life.budget,
                            round_up((uint64_t)node->stat.st_size, PAGE)))
        set_size(guest, node, 0);
    if (node->fd >= 0)
        close(node->fd);
    free(node->target);
    free(node);
}

int scratch_link(struct guest *guest, struct node *node, const char *path)
{
    struct scratch_files *scratch = &guest->life.view.scratch;

    if (scratch->count == SCRATCH_NAMES_MAX)
        return -ENOSPC;

    struct name *names = reallocarray(scratch->names, scratch->count + 1, sizeof(*names));

    if (!names)
        return -ENOMEM;
    scratch->names = names;
    names[scratch->count] = (struct name){strdup(path), node, scratch->serials++};
    if (!names[scratch->count].path)
        return -ENOMEM;
    scratch->count++;
    node->stat.st_nlink++;
    return 0;
}

int scratch_create(struct guest *guest, const char *path, mode_t mode, struct node **made)
{
    struct node *node = malloc(sizeof(*node));
    int error = 0;

    if (!node)
        return -ENOMEM;
    *node = (struct node){.fd = -1,
                          .stat = {.st_dev = view_device(guest->index),
                                   .st_ino = ++guest->life.view.inodes,
                                   .st_uid = getuid(),
                                   .st_gid = getgid(),
                                   .st_blksize = PAGE}};
    if (S_ISREG(mode) &&
        ((node->fd = memfd_create("scratch", MFD_CLOEXEC)) < 0 || fstat(node->fd, &node->stat)))
        error = -errno;
    node->stat.st_mode = mode;
    node->stat.st_nlink = 0;
    set_size(guest, node, 0);
    node->stat.st_atim = node->stat.st_mtim;
    if (!error && path)
        error = scratch_link(guest, node, path);
    if (error)
        drop_if_unused(guest, node);
    else
        *made = node;
    return error;
}

static void drop_name(struct guest *guest, struct name *name)
{
    struct scratch_files *scratch = &guest->life.view.scratch;

    name->node->stat.st_nlink--;
    drop_if_unused(guest, name->node);
    free(name->path);
    scratch->count--;
    memmove(name, name + 1, (size_t)(scratch->names + scratch->count - name) * sizeof(*name));
}

static bool has_children(const struct scratch_files *scratch, const char *path)
{
    for (size_t i = 0; i < scratch->count; i++)
        if (path_is_child(scratch->names[i].path, path))
            return true;
    return false;
}

int scratch_remove(struct guest *guest, const char *path)
{
    if (has_children(&guest->life.view.scratch, path))
        return -ENOTEMPTY;
    drop_name(guest, name_at(&guest->life.view.scratch, path));
    return 0;
}

int scratch_symlink(struct guest *guest, const char *path, const char *target)
{
    struct node *node;
    int error = scratch_create(guest, NULL, S_IFLNK | PERMISSIONS, &node);

    if (error)
        return error;
    error = (node->target = strdup(target)) ? set_size(guest, node, strlen(target)) : -ENOMEM;
    if (error || (error = scratch_link(guest, node, path)))
        drop_if_unused(guest, node);
    return error;
}

int scratch_rename(struct guest *guest, const char *old, const char *new)
{
    struct scratch_files *scratch = &guest->life.view.scratch;
    struct name *replaced = name_at(scratch, new);
    char *paths[SCRATCH_NAMES_MAX];
    size_t count = 0;
    int error = has_children(scratch, new) ? -ENOTEMPTY : 0;

    /* Make every new path first, so that a failure changes nothing. */
    for (; !error && count < scratch->count; count++) {
        const char *path = scratch->names[count].path;

        paths[count] = NULL;
        if (path_is_within(path, old) &&
            asprintf(&paths[count], "%s%s", new, path + strlen(old)) < 0) {
            paths[count] = NULL;
            error = -ENOMEM;
        }
    }
    for (size_t i = 0; i < count; i++) {
        free(error || !paths[i] ? paths[i] : scratch->names[i].path);
        if (!error && paths[i])
            scratch->names[i].path = paths[i];
    }
    if (!error && replaced)
        drop_name(guest, replaced);
    return error;
}

/* Charges for a write before it happens, and afterwards gives back what it did not use. */
static long write_node(struct thread *thread, struct file *file, const struct transfer *from,
                       off_t offset)
{
    struct node *node = file->node;
    uint64_t old = (uint64_t)node->stat.st_size;
    off_t start = file->flags & O_APPEND  ? (off_t)old
                  : offset == AT_POSITION ? file->position
                                          : offset;

    if (!from->size)
        return 0;
    if (set_size(thread->guest, node, max_u64(old, (uint64_t)start + from->size)))
        return -ENOSPC;

    long size = host_write(thread, file, from, start);

    set_size(thread->guest, node, size > 0 ? max_u64(old, (uint64_t)(start + size)) : old);
    if (size > 0 && offset == AT_POSITION)
        file->position = start + size;
    return size;
}

static int truncate_node(struct guest *guest, struct file *file, off_t size)
{
    uint64_t old = (uint64_t)file->node->stat.st_size;
    int error = set_size(guest, file->node, (uint64_t)size);

    if (!error && (error = host_truncate(guest, file, size)))
        set_size(guest, file->node, old);
    return error;
}

int scratch_fill(struct guest *guest, struct node *node, const char *bytes, size_t size)
{
    return set_size(guest, node, size) == 0 && write(node->fd, bytes, size) == (ssize_t)size
               ? 0
               : -ENOMEM;
}

static long list_node(struct thread *thread, struct file *file, struct listing *listing)
{
    const struct scratch_files *scratch = &thread->guest->life.view.scratch;

    for (size_t i = 0; i < scratch->count; i++) {
        const struct name *name = &scratch->names[i];

        if (path_is_child(name->path, file->path))
            listing_add(listing, file, name->serial, strrchr(name->path, '/') + 1,
                        name->node->stat.st_ino, name->node->stat.st_mode);
    }
    return listing_end(listing, file);
}

int scratch_stat(const struct file *file, struct stat *st)
{
    *st = file->node->stat;
    return 0;
}

void scratch_close(struct guest *guest, struct file *file)
{
    file->node->opens--;
    drop_if_unused(guest, file->node);
}

static const struct file_ops node_ops = {.read = host_read,
                                         .write = write_node,
                                         .list = list_node,
                                         .truncate = truncate_node,
                                         .stat = scratch_stat,
                                         .close = scratch_close};

struct file scratch_open(struct node *node, int flags)
{
    node->opens++;
    return (struct file){.ops = &node_ops,
                         .flags = flags,
                         .host_fd = node->fd,
                         .seeking = SEEKS_HERE,
                         .mode = node->stat.st_mode,
                         .device = node->stat.st_dev,
                         .inode = node->stat.st_ino,
                         .node = node};
}

void scratch_tell_losses(const struct guest *guest)
{
    const struct scratch_files *scratch = &guest->life.view.scratch;
    const struct run_config *run = guest->commons->run;
    char message[PATH_MAX];

    for (size_t i = 0; run->fault && i < scratch->count; i++) {
        const struct name *name = &scratch->names[i];

        if (name->node->fd >= 0 && name->node->stat.st_size &&
            path_is_within(name->path, SCRATCH_TMP)) {
            snprintf(message, sizeof(message),
                     "guest %zu (%.200s): %.1000s was in its private /tmp, and is gone; "
                     "--dir /tmp:rw would keep it",
                     guest->index + 1, guest->result->argv[0], name->path);
            run->fault(run->arg, message);
            return;
        }
    }
}

void scratch_clear(struct guest *guest)
{
    struct scratch_files *scratch = &guest->life.view.scratch;

    while (scratch->count)
        drop_name(guest, &scratch->names[scratch->count - 1]);
    free(scratch->names);
    scratch->names = NULL;
}
