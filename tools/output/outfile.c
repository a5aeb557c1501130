#include "tools/output/outfile.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"

#define LINKS_MAX   40 /* as in Linux */
#define FD_PATH_MAX 32

static struct spared {
    dev_t device;
    ino_t inode;
    const char *role;
} * spared;
static size_t spared_count;
static struct outfile *open_files;

static const char *role_of(const struct stat *file)
{
    for (size_t i = 0; i < spared_count; i++)
        if (spared[i].device == file->st_dev && spared[i].inode == file->st_ino)
            return spared[i].role;
    return NULL;
}

bool outfile_spare(const char *path, const char *role)
{
    struct stat st;

    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &st) : stat(path, &st)) ||
        !S_ISREG(st.st_mode) || role_of(&st))
        return true;

    struct spared *more = reallocarray(spared, spared_count + 1, sizeof(*more));

    if (!more) {
        cli_error("out of memory");
        return false;
    }
    spared = more;
    spared[spared_count++] = (struct spared){st.st_dev, st.st_ino, role};
    return true;
}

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

/* As a link named `path` leads to `to`: an absolute one replaces the whole. */
static bool replace_last_part(char path[PATH_MAX], const char *to)
{
    size_t kept = *to == '/' ? 0 : (size_t)(basename(path) - path);

    errno = ENAMETOOLONG;
    return (size_t)snprintf(path + kept, PATH_MAX - kept, "%s", to) < PATH_MAX - kept;
}

/* Finds the file that `name` leads to, which need not exist, so realpath() alone would not do. */
static bool find_target(struct outfile *file, char folder[PATH_MAX])
{
    char path[PATH_MAX] = "", link[PATH_MAX], *target;
    ssize_t length;

    if (!replace_last_part(path, file->name))
        return false;
    for (int links = 0; (length = readlink(path, link, sizeof(link) - 1)) >= 0; links++) {
        link[length] = '\0';
        errno = ELOOP;
        if (links == LINKS_MAX || !replace_last_part(path, link))
            return false;
    }
    snprintf(link, sizeof(link), "%s", basename(path));
    if (!replace_last_part(path, ".") || !realpath(path, folder) ||
        asprintf(&target, "%s/%s", folder, link) < 0)
        return false;
    file->target = target;
    errno = ENAMETOOLONG;
    return strlen(link) <= NAME_MAX;
}

static const char *fd_path(int fd, char path[FD_PATH_MAX])
{
    snprintf(path, FD_PATH_MAX, "/proc/self/fd/%d", fd);
    return path;
}

/* The new file has no name until it is whole, so that even SIGKILL leaves nothing behind. */
static int open_new(struct outfile *file, const struct stat *old)
{
    char folder[PATH_MAX], path[FD_PATH_MAX], *temporary;
    uint64_t random;

    if ((old && access(file->name, W_OK)) || !find_target(file, folder) ||
        getrandom(&random, sizeof(random), 0) < 0 ||
        asprintf(&temporary, "%s/.fpuvm-%016" PRIx64, folder, random) < 0)
        return -1;
    file->temporary = temporary;

    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

    /* NFS has no such files, and without /proc they cannot be given a name. */
    if (fd < 0 || access(fd_path(fd, path), F_OK)) {
        if (fd >= 0)
            close(fd);
        fd = open(temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        file->linked = fd >= 0;
    }
    /* Some file systems have no modes. The contents matter more. */
    if (fd >= 0 && old)
        (void)fchmod(fd, old->st_mode & 0777);
    return fd;
}

/* linkat() replaces nothing, so an old file takes a rename as well. */
static bool put_in_place(struct outfile *file)
{
    char path[FD_PATH_MAX];

    if (fsync(fileno(file->stream)))
        return false;
    if (!file->linked) {
        fd_path(fileno(file->stream), path);
        if (linkat(AT_FDCWD, path, AT_FDCWD, file->target, AT_SYMLINK_FOLLOW) == 0)
            return true;
        if (linkat(AT_FDCWD, path, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
            return false;
    }
    file->linked = rename(file->temporary, file->target) != 0;
    return !file->linked;
}

static bool give_up(struct outfile *file)
{
    if (errno != EPIPE)
        cli_error("cannot write %s: %s", file->name, strerror(errno));
    outfile_discard(file);
    return false;
}

/* A guest may load any of these: as its interpreter, as a library or by exec. */
static bool is_program(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr start = {0};

    if (fd < 0)
        return false;

    bool found = read(fd, &start, sizeof(start)) > 0 &&
                 (memcmp(start.e_ident, "#!", 2) == 0 ||
                  (memcmp(start.e_ident, ELFMAG, SELFMAG) == 0 && start.e_type != ET_CORE));

    close(fd);
    return found;
}

static bool is_taken(const struct outfile *file)
{
    struct stat st;
    const char *role = (file->target ? stat(file->target, &st) : fstat(fileno(file->stream), &st))
                           ? NULL
                           : role_of(&st);

    for (const struct outfile *other = open_files; !role && other; other = other->next)
        if (file->target && other->target && strcmp(file->target, other->target) == 0)
            role = "named for two outputs";
    if (!role && file->target && is_program(file->target))
        role = "a program or a library";
    if (role)
        cli_error("%s is %s; name another file to write", file->name, role);
    return role;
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
        fd = open_new(file, old);
    if (fd < 0)
        return give_up(file);
    file->stream = fdopen(fd, "w");
    if (!file->stream) {
        close(fd);
        return give_up(file);
    }
    if (is_taken(file)) {
        outfile_discard(file);
        return false;
    }
    file->next = open_files;
    open_files = file;
    return true;
}

bool outfile_commit(struct outfile *file)
{
    if (fflush(file->stream) || ferror(file->stream) || (file->target && !put_in_place(file)))
        return give_up(file);
    outfile_discard(file);
    return true;
}

void outfile_discard(struct outfile *file)
{
    struct outfile **place = &open_files;

    while (*place && *place != file)
        place = &(*place)->next;
    if (*place)
        *place = file->next;
    if (file->stream)
        fclose(file->stream);
    if (file->linked)
        unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    *file = (struct outfile){.name = file->name};
}
