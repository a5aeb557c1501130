/* Each call works outside the sandbox, and inside gets EPERM unless the guests' files have need of
 * it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fpu/tests/process.h"
#include "tools/launch/sandbox.h"
#include "vcpu/tests/unit.h"

#define UNCONFINED   (-1)
#define NEVER_NEEDED SANDBOX_LEVELS
#define NO_FILTER    255

static const char *path;
static int file;
static pid_t test_pid;

static long try_open(void)
{
    return open(path, O_RDONLY);
}

static long try_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM, 0);
}

static long try_execve(void)
{
    return execl("/bin/sh", "sh", "-c", "", (char *)NULL);
}

static long try_fork(void)
{
    return fork();
}

static long try_ioctl(void)
{
    return ioctl(file, FIOCLEX);
}

static long try_signal_to_another(void)
{
    return tgkill(test_pid, test_pid, 0);
}

static long try_signal_to_self(void)
{
    return tgkill(getpid(), gettid(), 0);
}

static long try_openat2(void)
{
    return syscall(SYS_openat2, AT_FDCWD, path, &(struct open_how){0}, sizeof(struct open_how));
}

static long try_fchmod(void)
{
    return fchmod(file, 0600);
}

static const struct {
    long (*call)(void);
    int allowed_from;
} calls[] = {
    {try_open, NEVER_NEEDED},
    {try_socket, NEVER_NEEDED},
    {try_execve, NEVER_NEEDED},
    {try_fork, NEVER_NEEDED},
    {try_ioctl, NEVER_NEEDED},
    {try_signal_to_another, NEVER_NEEDED},
    {try_signal_to_self, SANDBOX_NO_FILES},
    {try_openat2, SANDBOX_READS},
    {try_fchmod, SANDBOX_WRITES},
};

/* The call's errno, or 0. */
static int try_in_child(long (*call)(void), int level)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        if (level != UNCONFINED && !sandbox_load((enum sandbox_level)level))
            _exit(NO_FILTER);
        _exit(call() < 0 ? errno : 0);
    }
    ck_assert(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

START_TEST(only_what_is_needed_is_allowed)
{
    /* The sanitizers' run-time libraries all have this. */
    extern void __sanitizer_set_report_path(const char *) __attribute__((weak)); /* NOLINT */

    if (__sanitizer_set_report_path)
        test_skip("a build with a sanitizer has no sandbox");
    path = test_scratch("file");
    test_write_file(path, "text", 4);
    file = open(path, O_RDWR);
    test_pid = getpid();
    ck_assert_int_eq(try_in_child(calls[_i].call, UNCONFINED), 0);
    for (int level = 0; level < SANDBOX_LEVELS; level++)
        ck_assert_int_eq(try_in_child(calls[_i].call, level),
                         level >= calls[_i].allowed_from ? 0 : EPERM);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_what_is_needed_is_allowed, 0, COUNT_OF(calls));
}
