#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "vmm/state.h"

struct file *file_get(const struct guest *guest, uint64_t fd)
{
    return (uint32_t)fd < (uint32_t)guest->files.size ? guest->files.table[(uint32_t)fd].file
                                                      : NULL;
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
    *files = (struct files){table, size};
    return true;
}

int file_duplicate(struct guest *guest, struct file *file, uint32_t fd, bool exact,
                   bool close_on_exec)
{
    while (!exact && file_get(guest, fd))
        fd++;
    if (fd >= DESCRIPTORS_MAX)
        return exact ? -EBADF : -EMFILE;
    if (!make_room(&guest->files, (int)fd))
        return -ENOMEM;
    file->references++;
    file_close(guest, fd);
    guest->files.table[fd] = (struct descriptor){file, close_on_exec};
    return (int)fd;
}

int file_add(struct guest *guest, struct file *prototype, bool close_on_exec)
{
    struct file *file = malloc(sizeof(*file));
    int fd = -ENOMEM;

    if (file) {
        *file = *prototype;
        fd = file_duplicate(guest, file, 0, false, close_on_exec);
    }
    if (fd < 0) {
        free(file);
        if (prototype->ops->close)
            prototype->ops->close(guest, prototype);
    }
    return fd;
}

int file_close(struct guest *guest, uint64_t fd)
{
    struct file *file = file_get(guest, fd);

    if (!file)
        return -EBADF;
    guest->files.table[(uint32_t)fd].file = NULL;
    if (--file->references == 0) {
        if (file->ops->close)
            file->ops->close(guest, file);
        free(file);
    }
    return 0;
}

void files_close_all(struct guest *guest)
{
    for (int fd = 0; fd < guest->files.size; fd++)
        file_close(guest, (uint64_t)fd);
    free(guest->files.table);
    guest->files = (struct files){0};
}
