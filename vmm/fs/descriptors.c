#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "vmm/fs/devices.h"
#include "vmm/fs/locks.h"
#include "vmm/task/guest.h"

struct file *file_get_any(const struct process *process, int fd)
{
    return fd >= 0 && fd < process->files.size ? process->files.table[fd].file : NULL;
}

struct file *file_get(const struct process *process, int fd)
{
    struct file *file = file_get_any(process, fd);

    return file && !(file->flags & O_PATH) ? file : NULL;
}

uint32_t files_limit(const struct process *process)
{
    return (uint32_t)min_u64(process->descriptor_limit.rlim_cur, DESCRIPTORS_MAX);
}

static bool make_room(struct files *files, int fd)
{
    if (fd < files->size)
        return true;

    int size = (int)min_u64(2 * (uint64_t)fd + 4, DESCRIPTORS_MAX);
    struct descriptor *table = reallocarray(files->table, (size_t)size, sizeof(*table));

    if (!table)
        return false;
    memset(table + files->size, 0, (size_t)(size - files->size) * sizeof(*table));
    files->table = table;
    files->size = size;
    return true;
}

int file_duplicate(struct process *process, struct file *file, uint32_t fd, bool exact,
                   bool close_on_exec)
{
    while (!exact && file_get_any(process, (int)fd))
        fd++;
    if (fd >= files_limit(process))
        return exact ? -EBADF : -EMFILE;
    if (!make_room(&process->files, (int)fd))
        return -ENOMEM;
    file->references++;
    file_close(process, (int)fd);
    process->files.table[fd] = (struct descriptor){file, close_on_exec};
    return (int)fd;
}

int file_add(struct process *process, struct file *prototype, bool close_on_exec)
{
    struct file *file = file_create(process->guest, prototype);
    int fd = file ? file_duplicate(process, file, 0, false, close_on_exec) : -ENOMEM;

    if (file && fd < 0)
        file_destroy(process->guest, file);
    return fd;
}

int file_close(struct process *process, int fd)
{
    struct file *file = file_get_any(process, fd);

    if (!file)
        return -EBADF;
    process->files.table[fd].file = NULL;
    file->references--;
    locks_close(process, file);
    if (!file->references)
        file_destroy(process->guest, file);
    return 0;
}

bool files_inherit(struct process *child, const struct process *parent)
{
    const struct files *from = &parent->files;
    struct files *to = &child->files;

    to->umask = from->umask;
    if (from->cwd && !(to->cwd = strdup(from->cwd)))
        return false;
    for (int fd = from->size; fd-- > 0;) {
        if (!from->table[fd].file)
            continue;
        if (!make_room(to, fd))
            return false;
        to->table[fd] = from->table[fd];
        to->table[fd].file->references++;
    }
    return true;
}

void files_close_on_exec(struct process *process)
{
    for (int fd = 0; fd < process->files.size; fd++)
        if (process->files.table[fd].close_on_exec)
            file_close(process, fd);
}

void files_close_all(struct process *process)
{
    for (int fd = 0; fd < process->files.size; fd++)
        file_close(process, fd);
    free(process->files.table);
    free(process->files.cwd);
    process->files = (struct files){0};
}

int file_mappable(struct process *process, int fd, struct mappable *mappable)
{
    const struct file *file = file_get(process, fd);

    if (!file)
        return -EBADF;
    if ((file->flags & ACCESS_MODE) == O_WRONLY)
        return -EACCES;
    *mappable = (struct mappable){.host_fd = file->host_fd,
                                  .path = file->path ? file->path : "/dev/stdin",
                                  .writable = (file->flags & ACCESS_MODE) == O_RDWR};
    return S_ISREG(file->mode) || file->ops == &zero_ops ? 0 : -ENODEV;
}
