/*
 * folders SCENE FOLDER: files, names and locks in a new folder inside FOLDER, and the few names in
 * /proc. Linux's answers are the oracle.
 */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define ROUNDS 300
#define OWNERS 3
#define BYTES  12

static int make(const char *name)
{
    return open(name, O_RDWR | O_CREAT, 0666);
}

static long size_of(int fd)
{
    struct stat st;

    return fstat(fd, &st) ? -1 : st.st_size;
}

static void list(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++)
        printf("%s ", entries[i]->d_name);
    printf("in %s\n", folder);
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *where)
{
    (void)st, (void)kind, (void)where;
    return remove(path);
}

static int remove_tree(const char *folder)
{
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void contents(void)
{
    int fd = make("file"), other = make("file"), appender = open("file", O_WRONLY | O_APPEND);
    char text[16] = "";

    SHOW(write(fd, "abcdef", 6) + write(other, "AB", 2) + write(appender, "!", 1));
    SHOW(pwrite(fd, "z", 1, 9));
    SHOW(lseek(fd, 0, SEEK_CUR) + 100 * lseek(other, -1, SEEK_END));
    SHOW(lseek(fd, -20, SEEK_CUR));
    SHOW(read(open("file", O_RDONLY), text, sizeof(text)));
    puts(text);
    SHOW(ftruncate(fd, 3) + size_of(other));
    SHOW(ftruncate(open("file", O_RDONLY), 0));
    SHOW(read(fd, text, 1));
    SHOW(size_of(open("file", O_WRONLY | O_TRUNC)));
    SHOW(unlink("file") + write(other, "x", 1) + size_of(fd));
    SHOW(fsync(fd));
}

static void names(void)
{
    struct stat st;

    SHOW(mkdir("a", 0777) + mkdir("a/b/", 0777) + close(make("a/b/file")) + mkdir("empty", 0700));
    SHOW(mkdir("a", 0777));
    SHOW(mkdir("none/b", 0777));
    SHOW(open("a/b/file", O_RDWR | O_CREAT | O_EXCL, 0600));
    SHOW(open("a/b/file/", O_RDONLY));
    SHOW(open("a/b/file/..", O_RDONLY));
    SHOW(open("a/b/file", O_RDONLY | O_DIRECTORY));
    SHOW(open("a", O_WRONLY));
    SHOW(make("new/"));
    SHOW(read(open("a", O_RDONLY), &st, 1));
    SHOW(link("a/b/file", "second"));
    SHOW(link("a/b/file", "second"));
    SHOW(link("a", "third"));
    SHOW(chmod("second", 0604) +
         utimensat(AT_FDCWD, "second", (struct timespec[]){{1, 0}, {2, 0}}, 0));
    SHOW(stat("a/./b/../b/file", &st));
    printf("%o %d %ld\n", st.st_mode, (int)st.st_nlink, st.st_mtime);
    SHOW(access("second", X_OK));
    SHOW(rmdir("a"));
    SHOW(rmdir("empty/."));
    SHOW(rmdir("second"));
    SHOW(unlink("a"));
    SHOW(rename("a", "a/b/c"));
    SHOW(rename("second", "empty"));
    SHOW(rename("empty", "second"));
    SHOW(rename("empty", "a"));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "empty", RENAME_NOREPLACE));
    SHOW(rename("a", "empty"));
    SHOW(fchdir(open("empty/b", O_RDONLY)) + access("file", R_OK) + chdir("../.."));
    list(".");
    list("empty/b");
}

/* What tar and cp do to a file after they have made it. */
static void attributes(void)
{
    int fd = make("file");
    struct stat st;

    SHOW(truncate("file", 5) + size_of(fd));
    SHOW(truncate("file", -1));
    SHOW(truncate(".", 0));
    SHOW(truncate("none", 0));
    SHOW(truncate("/dev/null", 0));
    SHOW(posix_fallocate(fd, 0, 3 * PAGE) + size_of(fd));
    SHOW(chown("file", geteuid(), -1U) + lchown(".", -1U, -1U) + fchown(fd, geteuid(), -1U));
    SHOW(chown("none", -1U, -1U));
    SHOW(fchown(AT_FDCWD, -1U, -1U));
    SHOW(mkdir("folder", 0700) + fchmodat(AT_FDCWD, "folder", 0751, AT_SYMLINK_NOFOLLOW));
    SHOW(stat("folder", &st) ? 0 : st.st_mode);
    SHOW(fchmod(fd, 0) + utimensat(AT_FDCWD, "file", (struct timespec[]){{1, 0}, {2, 0}}, 0));
    SHOW(fstat(fd, &st) ? 0 : st.st_mtime);
}

/* In /dev/shm, since a guest makes none in the host's folders. */
static void symbolic_links(void)
{
    char folder[] = "/dev/shm/fpuvm-test-XXXXXX", text[8] = "";
    struct stat st;

    if (!mkdtemp(folder) || chdir(folder))
        guest_exit(GUEST_USAGE, "cannot make a folder");
    SHOW(mkdir("sub", 0700) + symlink("../file", "sub/link") + symlink(folder, "absolute"));
    SHOW(access("sub/link", F_OK));
    SHOW(write(make("sub/link"), "abc", 3) + size_of(open("absolute/file", O_RDONLY)));
    SHOW(readlink("sub/link", text, sizeof(text) - 1));
    puts(text);
    SHOW(lstat("sub/link", &st) ? 0 : st.st_mode + st.st_size);
    SHOW(open("sub/link", O_RDONLY | O_NOFOLLOW));
    SHOW(symlink("other", "file"));
    SHOW(symlink("", "empty"));
    SHOW(symlink("other", "new/"));
    SHOW(symlink("circle", "circle") + rename("sub/link", "moved"));
    SHOW(open("circle", O_RDONLY));
    SHOW(lchown("circle", geteuid(), -1U) +
         utimensat(AT_FDCWD, "circle", NULL, AT_SYMLINK_NOFOLLOW));
    SHOW(fchmodat(AT_FDCWD, "circle", 0600, AT_SYMLINK_NOFOLLOW));
    SHOW(rmdir("absolute"));
    SHOW(unlink("absolute"));
    list(".");
    SHOW(remove_tree(folder));
}

static int reopen(int fd, const char *rest, int flags)
{
    char path[64];

    snprintf(path, sizeof(path), "/dev/fd/%d%s", fd, rest);
    return open(path, flags);
}

/* Each has a position and a mode of its own. */
static void opening_a_descriptor_again(void)
{
    const int fds[] = {open("file", O_WRONLY | O_CREAT, 0600), memfd_create("nameless", 0)};
    char text[4];

    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        SHOW(write(fds[i], "abc", 3));
        SHOW(read(reopen(fds[i], "", O_RDONLY), text, sizeof(text)));
        SHOW(write(reopen(fds[i], "", O_RDONLY), text, 1));
        SHOW(size_of(reopen(fds[i], "", O_WRONLY | O_TRUNC)));
        SHOW(lseek(fds[i], 0, SEEK_CUR));
    }
    SHOW(size_of(reopen(open(".", O_PATH), "/file", O_RDONLY)));
    SHOW(write(fds[0], "d", 1) + rename("file", "moved") + size_of(make("file")));
    SHOW(size_of(reopen(fds[0], "", O_WRONLY)));
}

static void shared_by_name(void)
{
    char name[64];

    snprintf(name, sizeof(name), "/fpuvm-test-%d", getpid());

    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    sem_t *done = sem_open(name, O_CREAT | O_EXCL, 0600, 0);

    SHOW(ftruncate(fd, PAGE));
    if (fork() == 0) {
        *(int *)mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, shm_open(name, O_RDWR, 0), 0) = 42;
        _exit(sem_post(sem_open(name, 0)));
    }
    SHOW(sem_wait(done));
    SHOW(shm_unlink(name) + sem_unlink(name));
    SHOW(*(int *)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
    SHOW(shm_open(name, O_RDWR, 0));
    fd = memfd_create("nameless", MFD_CLOEXEC);
    SHOW(write(fd, "x", 1) + *(char *)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
}

static int lock(int fd, int command, int type, off_t start, off_t size)
{
    return fcntl(fd, command, &(struct flock){(short)type, SEEK_SET, start, size, 0});
}

static void show_obstacle(int fd, int command, off_t start, pid_t holder)
{
    struct flock found = {F_WRLCK, SEEK_SET, start, 1, 0};

    SHOW(fcntl(fd, command, &found));
    printf("%d at %ld+%ld, by %d\n", found.l_type, found.l_start, found.l_len,
           found.l_pid == holder ? 1 : found.l_pid);
}

#define IN_CHILD(...)      \
    do {                   \
        if (fork() == 0) { \
            __VA_ARGS__;   \
            _exit(0);      \
        }                  \
        wait(NULL);        \
    } while (0)

static void a_process_owns_its_locks(void)
{
    int fd = make("file"), other = make("file");

    SHOW(lock(open("file", O_RDONLY), F_SETLK, F_RDLCK, 100, 0));
    SHOW(lock(open("file", O_RDONLY), F_SETLK, F_WRLCK, 0, 1));
    SHOW(lock(fd, F_SETLK, F_WRLCK, 0, 10) + lock(other, F_SETLK, F_WRLCK, 20, -10));
    SHOW(lock(fd, F_SETLK, F_UNLCK, 4, 2));
    SHOW(lock(fd, F_SETLK, F_WRLCK, -1, 1));
    SHOW(lock(fd, F_SETLK, F_WRLCK, 2, INT64_MAX));
    SHOW(lock(fd, F_SETLK, 9, 0, 1));
    show_obstacle(fd, F_GETLK, 0, getpid());
    show_obstacle(fd, F_OFD_GETLK, 0, getpid());
    IN_CHILD(show_obstacle(fd, F_GETLK, 4, getppid()), show_obstacle(fd, F_GETLK, 7, getppid()),
             SHOW(lock(fd, F_SETLK, F_RDLCK, 0, 0)), SHOW(lock(fd, F_SETLK, F_RDLCK, 99, 0)));
    IN_CHILD(show_obstacle(fd, F_GETLK, 99, 0), show_obstacle(fd, F_GETLK, 100, getppid()));
    close(other);
    IN_CHILD(SHOW(lock(fd, F_SETLK, F_WRLCK, 0, 0)));
}

static void an_open_file_owns_its_locks(void)
{
    int fd = make("file"), other = make("file"), copy = dup(fd);

    SHOW(lock(fd, F_OFD_SETLK, F_WRLCK, 0, 0) + flock(fd, LOCK_SH) + flock(other, LOCK_SH));
    SHOW(flock(other, LOCK_EX | LOCK_NB));
    SHOW(flock(fd, LOCK_EX | LOCK_NB));
    SHOW(flock(fd, LOCK_EX | LOCK_SH));
    IN_CHILD(SHOW(lock(fd, F_OFD_SETLK, F_WRLCK, 0, 1)), SHOW(flock(fd, LOCK_EX | LOCK_NB)));
    close(fd);
    show_obstacle(other, F_GETLK, 5, 0);
    SHOW(flock(other, LOCK_SH | LOCK_NB));
    close(copy);
    SHOW(lock(other, F_OFD_SETLK, F_WRLCK, 0, 0) + flock(other, LOCK_EX | LOCK_NB));
}

static void locks_at_random(void)
{
    static const int types[] = {F_RDLCK, F_WRLCK, F_UNLCK};
    int fds[OWNERS] = {make("file"), make("file"), make("file")}, onlooker = make("file");
    unsigned seed = 1;

    for (int round = 0; round < ROUNDS; round++) {
        int fd = fds[rand_r(&seed) % OWNERS], type = types[rand_r(&seed) % 3];
        int start = rand_r(&seed) % BYTES, size = rand_r(&seed) % 5;

        printf("%d ", lock(fd, F_OFD_SETLK, type, start, size));
        for (int byte = 0; byte < BYTES; byte++) {
            struct flock found = {F_WRLCK, SEEK_SET, byte, 1, 0};

            fcntl(onlooker, F_OFD_GETLK, &found);
            /* Of several readers, Linux may name any. */
            printf(found.l_type == F_WRLCK ? "%d(%ld+%ld)" : "%d", found.l_type, found.l_start,
                   found.l_len);
        }
        printf("\n");
    }
}

static void locks_keep_a_count_right(void)
{
    int count = 0;

    for (int way = 0; way < 3; way++) {
        for (int child = 0; child < OWNERS; child++) {
            if (fork())
                continue;
            for (int i = 0; i < 10; i++) {
                int fd = make("file");

                if (way ? lock(fd, way == 1 ? F_SETLKW : F_OFD_SETLKW, F_WRLCK, 0, 0)
                        : flock(fd, LOCK_EX))
                    _exit(1);
                count = (int)size_of(fd) + 1;
                sched_yield();
                SHOW(ftruncate(fd, count) + close(fd));
            }
            _exit(0);
        }
        while (wait(NULL) > 0)
            continue;
        SHOW(size_of(make("file")));
    }
}

/* Whichever comes second is refused, and its end frees the other. */
static void a_deadlock_is_refused(void)
{
    int fd = make("file"), refused = 0, status;

    for (int child = 0; child < 2; child++) {
        if (fork())
            continue;
        lock(fd, F_SETLK, F_WRLCK, child, 1);
        if (write(fd, "x", 1) < 0)
            _exit(2);
        while (size_of(fd) < 2)
            usleep(1000);
        _exit(lock(fd, F_SETLKW, F_WRLCK, !child, 1) && errno == EDEADLK);
    }
    while (wait(&status) > 0)
        refused += WEXITSTATUS(status);
    SHOW(refused);
}

static void show_mapping(const char *what, const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[PATH_MAX + 100], *rest;

    while (maps && fgets(line, sizeof(line), maps)) {
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        const char *name = strrchr(rest, strchr(rest, '/') ? '/' : '[');

        if (start <= (uintptr_t)address && (uintptr_t)address < end)
            printf("%s:%.14s %s", what, rest, name ? name : "\n");
    }
}

static void itself(void)
{
    char path[PATH_MAX] = "", magic[5] = "";
    int fd = make("file");
    pthread_attr_t attributes;
    size_t size = 0;
    void *stack = NULL;

    SHOW(readlink("/proc/self/exe", path, sizeof(path) - 1) > 0);
    puts(path);
    for (int i = 0; i < 2; i++)
        SHOW(read(open("/proc/self/exe", O_RDONLY), magic, 4) + magic[1]);
    SHOW(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, &stack, &size);
    SHOW((char *)stack < path && path < (char *)stack + size);
    show_mapping("stack", path);
    show_mapping("heap", (char *)sbrk(PAGE) - 1);
    SHOW(ftruncate(fd, 2 * PAGE));
    show_mapping("file", mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, PAGE));
    snprintf(path, sizeof(path), "/dev/fd/%d", fd);
    SHOW(size_of(open(path, O_RDONLY)));
    SHOW(open("/dev/fd/99", O_RDONLY));
    SHOW(syscall(SYS_close_range, 3, ~0U, 0) + dup2(0, 30));
    list("/proc/self/fd");
}

static void its_status(void)
{
    char line[1024] = "", start[64];
    uid_t ids[3];
    int fields = 1;
    static volatile char pages[1024][PAGE];

    /* Linux counts resident pages in batches, so a few may show as none. */
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        pages[i][0] = 1;
    SHOW(read(open("/proc/self/stat", O_RDONLY), line, sizeof(line) - 1) > 0);
    snprintf(start, sizeof(start), "%d (folders) R %d %d ", getpid(), getppid(), getpgrp());
    SHOW(strncmp(line, start, strlen(start)));
    for (const char *at = line; (at = strchr(at, ' ')); at++)
        if (++fields == 20 || fields == 24) /* its threads, and its resident pages */
            SHOW(strtol(at, NULL, 10) > 1);
    SHOW(fields);
    SHOW(getresuid(&ids[0], &ids[1], &ids[2]) == 0 && ids[0] == getuid() && ids[2] == geteuid());
    SHOW(getresgid(&ids[0], &ids[1], &ids[2]) == 0 && ids[0] == getgid() && ids[2] == getegid());
    SHOW(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0)));
    SHOW(getpriority(PRIO_PROCESS, INT_MAX));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(contents),
        SCENE(names),
        SCENE(attributes),
        SCENE(symbolic_links),
        SCENE(opening_a_descriptor_again),
        SCENE(shared_by_name),
        SCENE(a_process_owns_its_locks),
        SCENE(an_open_file_owns_its_locks),
        SCENE(locks_at_random),
        SCENE(locks_keep_a_count_right),
        SCENE(a_deadlock_is_refused),
        SCENE(itself),
        SCENE(its_status),
    };
    char folder[PATH_MAX];

    if (argc < 3)
        return scenes_play(NULL, scenes, COUNT_OF(scenes));
    snprintf(folder, sizeof(folder), "%s/fpuvm-test-XXXXXX", argv[2]);
    if (!mkdtemp(folder) || chdir(folder))
        guest_exit(GUEST_USAGE, "cannot make a folder");
    umask(022);
    scenes_play(argv[1], scenes, COUNT_OF(scenes));
    SHOW(remove_tree(folder));
    return 0;
}
