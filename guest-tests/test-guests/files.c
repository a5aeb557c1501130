/* files SCENE PATH [PATH]: what a guest can do with a path. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

static const char *path, *other;

static void reading(void)
{
    char first[4] = "", rest[8] = "";
    int fd = open(path, O_RDONLY);
    struct stat st = {0};

    SHOW(fstat(fd, &st));
    SHOW(st.st_size);
    SHOW(stat(path, &st) == 0 && S_ISREG(st.st_mode));
    SHOW(access(path, R_OK));
    SHOW(lseek(fd, -10, SEEK_END));
    SHOW(readv(fd, (struct iovec[]){{first, 3}, {rest, 7}}, 2));
    SHOW(read(fd, first, 1));
    SHOW(pread(fd, first, 2, 1));
    SHOW(lseek(fd, -1, SEEK_SET));
    SHOW(write(fd, "x", 1));
    printf("%s|%s\n", first, rest);
}

/* The file must be over a page long, and end inside its second page. */
static void mapping(void)
{
    int fd = open(path, O_RDONLY);
    char *whole = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    char *tail = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, PAGE);

    guest_print("whole", guest_hash(0, whole, 2 * PAGE));
    whole[PAGE]++;
    guest_print("tail", guest_hash(0, tail, PAGE));
    SHOW(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 1L));
    SHOW(close(fd));
    SHOW(whole[PAGE] - tail[0]);
}

static void listing(void)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);

    SHOW(count);
    for (int i = 0; i < count; i++)
        puts(entries[i]->d_name);
}

static void writing(void)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

    SHOW(write(fd, "written\n", 8));
    SHOW(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
    SHOW(write(open(path, O_WRONLY | O_APPEND), "more\n", 5));
}

static void note(const char *way, long result)
{
    if (result >= 0)
        printf("%s\n", way);
}

/* Names each way in which the guest can see `path`; with `other`, relative to that folder. */
static void seeing(void)
{
    int folder = other ? open(other, O_RDONLY | O_DIRECTORY) : AT_FDCWD;
    struct stat st;

    note("open", openat(folder, path, O_RDONLY));
    note("stat", fstatat(folder, path, &st, 0));
    note("access", faccessat(folder, path, R_OK, 0));
}

/* Names each way in which the guest can change `path`, or make `other`. */
static void changing(void)
{
    note("write", open(path, O_WRONLY));
    note("update", open(path, O_RDWR));
    note("empty", open(path, O_RDONLY | O_TRUNC));
    note("truncate", truncate(path, 0));
    note("ftruncate", ftruncate(open(path, O_RDONLY), 0));
    note("chmod", chmod(path, 0600));
    note("fchmod", fchmod(open(path, O_RDONLY), 0600));
    note("create", open(other, O_RDONLY | O_CREAT, 0644));
    note("mkdir", mkdir(other, 0755));
    note("link", link(path, other));
    note("rename", rename(path, other));
    note("unlink", unlink(path));
}

static void filling(void)
{
    static const char block[1 << 16];

    for (int round = 0; round < 2; round++) {
        int fd = open(path, O_RDWR | O_CREAT, 0644);
        long total = 0;
        void *mapping;

        while (total < 64 << 20 && write(fd, block, sizeof(block)) > 0)
            total += (long)sizeof(block);
        printf("%s: %m\n",
               total > 16 << 20 && total < 32 << 20 ? "over 16 MiB, under 32" : "other");
        mapping = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, fd, 0);
        close(fd);
        unlink(path);
        /* The mapping keeps the whole file. */
        fd = open(path, O_WRONLY | O_CREAT, 0644);
        note("room", ftruncate(fd, total));
        close(fd);
        munmap(mapping, PAGE);
    }
}

static int lock(int fd, int command, short type)
{
    return fcntl(fd, command, &(struct flock){.l_type = type});
}

/* Names each way in which it can lock `path` for writing. */
static void locking(void)
{
    int fd = open(path, O_RDWR);

    note("posix", lock(fd, F_SETLK, F_WRLCK));
    lock(fd, F_SETLK, F_UNLCK);
    note("ofd", lock(fd, F_OFD_SETLK, F_WRLCK));
    note("flock", flock(fd, LOCK_EX | LOCK_NB));
}

static void holding(void)
{
    int reader = open(path, O_RDONLY), writer = open(path, O_RDWR);

    if (mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, reader, 0) == MAP_FAILED ||
        lock(reader, F_SETLK, F_RDLCK) || lock(writer, F_SETLK, F_WRLCK) || flock(reader, LOCK_SH))
        return;
    puts("held");
    getchar();
    close(reader);
    close(writer);
    puts("closed");
    getchar();
}

/* Makes `path` 150 bytes longer, under a lock, and invites others in while it holds that. */
static void counting(void)
{
    int fd = open(path, O_RDWR | O_CREAT, 0644);

    for (int i = 0; i < 150; i++) {
        int command = i % 2 ? F_SETLKW : F_OFD_SETLKW;
        off_t size = lock(fd, command, F_WRLCK) ? -1 : lseek(fd, 0, SEEK_END);

        sched_yield();
        if (pwrite(fd, "x", 1, size) != 1 || lock(fd, command, F_UNLCK))
            exit(1);
    }
}

static void commanding(void)
{
    int fd = open(path, O_RDONLY);

    SHOW(fcntl(fd, F_SETLEASE, F_RDLCK));
    SHOW(ioctl(fd, TCSETS, NULL));
    SHOW(ioctl(fd, 0x1234, NULL));
    SHOW(socket(AF_INET, SOCK_STREAM, 0));
}

/* `path` is a terminal. The last line shows whether it can be changed. */
static void typing(void)
{
    enum {
        GET_SETTINGS_2 = 0x2a,
        SETTINGS_2_SIZE = 44
    };
    char settings[SETTINGS_2_SIZE] = "";
    int fd = open(path, O_RDONLY);
    struct termios plain;

    SHOW(syscall(SYS_ioctl, fd, _IOR('T', GET_SETTINGS_2, settings), settings));
    guest_print("settings", guest_hash(0, settings, sizeof(settings)));
    SHOW(tcgetattr(fd, &plain));
    SHOW(tcsetattr(fd, TCSANOW, &plain));
    plain.c_lflag ^= ECHO;
    SHOW(tcsetattr(fd, TCSANOW, &plain));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(reading), SCENE(mapping),  SCENE(listing),    SCENE(writing),
        SCENE(seeing),  SCENE(changing), SCENE(filling),    SCENE(locking),
        SCENE(holding), SCENE(counting), SCENE(commanding), SCENE(typing),
    };

    if (argc < 3)
        guest_exit(GUEST_USAGE, "needs a scene and a path");
    path = argv[2];
    other = argv[3];
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
