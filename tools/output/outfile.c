#include "tools/output/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"

/*
 * The descriptor that `name` stands for, or -1. Opening /dev/stdout anew would truncate a file that
 * the shell redirected to, and renaming over that file would lose the rest of our output.
 */
static int own_descriptor(const char *name, const struct stat *target)
{
    struct stat own;

    if (strcmp(name, "-") == 0)
        return STDOUT_FILENO;
    for (int fd = STDOUT_FILENO; target && fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &own) == 0 && own.st_dev == target->st_dev && own.st_ino == target->st_ino)
            return fd;
    if (target && strncmp(name, "/dev/fd/", strlen("/dev/fd/")) == 0)
        return (int)strtol(name + strlen("/dev/fd/"), NULL, 10);
    return -1;
}

static int open_temporary(struct outfile *file, const struct stat *old)
{
    mode_t mask = umask(0);
    char *temporary;

    umask(mask);
    if (old && access(file->name, W_OK))
        return -1;
    /* Replace the file that a symbolic link leads to, not the link. */
    file->target = old ? realpath(file->name, NULL) : strdup(file->name);
    if (!file->target || asprintf(&temporary, "%s.XXXXXX", file->target) < 0)
        return -1;

    int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0) {
        free(temporary);
        return -1;
    }
    file->temporary = temporary;
    /* Some file systems have no modes. The contents matter more. */
    (void)fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
    return fd;
}

static bool give_up(struct outfile *file)
{
    if (errno != EPIPE)
        cli_error("cannot write %s: %s", file->name, strerror(errno));
    outfile_discard(file);
    return false;
}

bool outfile_open(struct outfile *file, const char *name)
{
    struct stat st;
    const struct stat *old = stat(name, &st) == 0 ? &st : NULL;
    int fd = own_descriptor(name, old);

    *file = (struct outfile){.name = name};
    if (fd >= 0)
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    else if (!*name || (old && !S_ISREG(old->st_mode)))
        fd = open(name, O_WRONLY | O_CLOEXEC);
    else
        fd = open_temporary(file, old);
    if (fd < 0)
        return give_up(file);
    file->stream = fdopen(fd, "w");
    if (!file->stream) {
        close(fd);
        return give_up(file);
    }
    return true;
}

bool outfile_commit(struct outfile *file)
{
    FILE *stream = file->stream;

    if (fflush(stream) || ferror(stream) || (file->temporary && fsync(fileno(stream))))
        return give_up(file);
    file->stream = NULL;
    if (fclose(stream) || (file->temporary && rename(file->temporary, file->target)))
        return give_up(file);
    free(file->temporary);
    file->temporary = NULL;
    outfile_discard(file);
    return true;
}

void outfile_discard(struct outfile *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    *file = (struct outfile){.name = file->name};
}
