#include "vmm/fs/dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool share(struct dirs *dirs, const struct shared_dir *dir, struct failure *failure)
{
    int fd = open(dir->path, O_PATH | O_DIRECTORY | O_CLOEXEC), error = -errno;

    if (fd >= 0) {
        close(fd);
        error = shown_add(&dirs->shown, dirs->cwd, dir->path,
                          dir->writable ? SIGHT_WRITE : SIGHT_READ, NULL);
    }
    if (error == -ENOMEM)
        return fail_memory(failure);
    return !error || fail(failure, "--dir %s: %s", dir->path, strerror(-error));
}

bool dirs_open(struct dirs *dirs, const struct shared_dir *wanted, size_t count,
               struct failure *failure)
{
    dirs->cwd = getcwd(NULL, 0);
    if (!dirs->cwd && count && errno != ENOMEM)
        return fail(failure, "cannot tell the current folder: %m");
    if (!dirs->cwd && (errno == ENOMEM || !(dirs->cwd = strdup("/"))))
        return fail_memory(failure);
    for (size_t i = 0; i < count; i++)
        if (!share(dirs, &wanted[i], failure))
            return false;
    return !count || shown_add(&dirs->shown, "/", dirs->cwd, SIGHT_WAY, NULL) != -ENOMEM ||
           fail_memory(failure);
}

void dirs_close(struct dirs *dirs)
{
    shown_clear(&dirs->shown);
    free(dirs->cwd);
}
