#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vmm/task/guest.h"

#define DEFAULT_UMASK 022

struct file *file_get(const struct process *process, int fd)
{
    return fd >= 0 && fd < process->files.size ? process->files.table[fd].file : NULL;
}

int file_host_fd(const struct guest *guest, const struct file *file)
{
    return file->ops->host_fd ? file->ops->host_fd(guest, file) : -1;
}

int file_stat(const struct guest *guest, const struct file *file, struct stat *st)
{
    int fd = file_host_fd(guest, file);

    if (file->ops == &device_ops) {
        *st = device_stat;
        return 0;
    }
    if (fd >= 0 && fstat(fd, st))
        return -errno;
    /* Output cannot seek, so unless it is a terminal it had better look like a pipe. */
    if (fd < 0 || (!file->ops->seekable && !S_ISCHR(st->st_mode)))
        *st = (struct stat){.st_mode = S_IFIFO | S_IRUSR | S_IWUSR,
                            .st_ino = (ino_t)file->fd + 1,
                            .st_nlink = 1,
                            .st_uid = getuid(),
                            .st_gid = getgid(),
                            .st_blksize = PAGE};
    return 0;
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
    while (!exact && file_get(process, (int)fd))
        fd++;
    if (fd >= DESCRIPTORS_MAX)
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
    struct file *file = malloc(sizeof(*file));
    int fd = -ENOMEM;

    if (file) {
        *file = *prototype;
        fd = file_duplicate(process, file, 0, false, close_on_exec);
    }
    if (fd < 0) {
        free(file);
        if (prototype->ops->close)
            prototype->ops->close(process->guest, prototype);
    }
    return fd;
}

int file_close(struct process *process, int fd)
{
    struct file *file = file_get(process, fd);

    if (!file)
        return -EBADF;
    process->files.table[fd].file = NULL;
    if (--file->references == 0) {
        if (file->ops->close)
            file->ops->close(process->guest, file);
        free(file);
    }
    return 0;
}

void files_close_all(struct process *process)
{
    for (int fd = 0; fd < process->files.size; fd++)
        file_close(process, fd);
    free(process->files.table);
    free(process->files.cwd);
    process->files = (struct files){0};
}

bool files_start(struct process *process)
{
    TAILQ_INIT(&process->guest->life.view.pollers);
    process->files.umask = DEFAULT_UMASK;
    for (size_t i = 0; i < COUNT_OF(standard_streams); i++) {
        struct file stream = standard_streams[i];

        if (file_add(process, &stream, false) < 0)
            return false;
    }
    return true;
}

bool files_inherit(struct process *child, const struct process *parent)
{
    const struct files *from = &parent->files;

    child->files.umask = from->umask;
    if (from->cwd && !(child->files.cwd = strdup(from->cwd)))
        return false;
    for (int fd = from->size; fd-- > 0;)
        if (from->table[fd].file && file_duplicate(child, from->table[fd].file, (uint32_t)fd, true,
                                                   from->table[fd].close_on_exec) < 0)
            return false;
    return true;
}

void files_close_on_exec(struct process *process)
{
    for (int fd = 0; fd < process->files.size; fd++)
        if (process->files.table[fd].close_on_exec)
            file_close(process, fd);
}

int file_mappable(struct process *process, int fd, struct mappable *mappable)
{
    const struct file *file = file_get(process, fd);
    struct stat st;

    if (!file || (file->flags & O_PATH))
        return -EBADF;
    if ((file->flags & O_ACCMODE) == O_WRONLY)
        return -EACCES;
    *mappable = (struct mappable){.host_fd = file_host_fd(process->guest, file),
                                  .path = file->path ? file->path : "/dev/stdin",
                                  .writable = (file->flags & O_ACCMODE) == O_RDWR};
    if (device_is_zero(file))
        return 0;
    return mappable->host_fd >= 0 && fstat(mappable->host_fd, &st) == 0 && S_ISREG(st.st_mode)
               ? 0
               : -ENODEV;
}
