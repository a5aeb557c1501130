/* Events, sockets, scratch files and locks, against Linux's own. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "guest-tests/tests/machine.h"

START_TEST(events_are_as_in_linux)
{
    machine_match_scenes(_i ? "--vcpus 2" : "", "$T/events", "");
}
END_TEST

START_TEST(a_shared_folder_is_as_in_linux)
{
    machine_match_scenes("--dir $S:rw", "$T/folders", "$S");
}
END_TEST

START_TEST(scratch_files_are_as_in_linux)
{
    machine_match_scenes("", "$T/folders", "/dev/shm");
}
END_TEST

START_TEST(named_pipes_are_as_in_linux)
{
    machine_match_scenes("", "$T/named-pipes", "");
}
END_TEST

START_TEST(each_guest_has_its_own_shared_memory)
{
    struct run run = machine_run("-n 2 $T/files writing /dev/shm/fpuvm-test : "
                                 "$T/files seeing /dev/shm/fpuvm-test");

    assert_status(run, 0);
    ck_assert_ptr_null(strstr(run.out, "stat"));
    ck_assert_int_ne(access("/dev/shm/fpuvm-test", F_OK), 0);
}
END_TEST

START_TEST(scratch_files_count_against_the_memory_limit)
{
    struct run run = machine_run("--memory 32M $T/files filling /dev/shm/file");

    /* It fills the file twice, and removes it in between. */
    ck_assert_msg(!strcmp(run.out, "over 16 MiB, under 32: No space left on device\n"
                                   "over 16 MiB, under 32: No space left on device\n"),
                  "%s", run.out);
}
END_TEST

#define ALL_LOCKED "posix\nofd\nflock\n"

START_TEST(guests_lock_each_other_out)
{
    struct run run = machine_run("--dir $S:rw --slice 200us -n 3 $T/files counting $S/count");

    assert_status(run, 0);
    ck_assert_str_eq(machine_shell("wc -c <$S/count").out, "450\n");
}
END_TEST

START_TEST(a_lock_of_the_host_holds_a_guest_up)
{
    const char *path = test_scratch("file");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    ck_assert_int_eq(flock(fd, LOCK_SH) | fcntl(fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}),
                     0);
    ck_assert_str_eq(machine_run("--dir $S:rw $T/files locking $S/file").out, "");
    assert_status(machine_run("--dir $S:rw --timeout 50ms $T/files counting $S/file"),
                  STATUS_TIMEOUT);
    close(fd);
    ck_assert_str_eq(machine_run("--dir $S:rw $T/files locking $S/file").out, ALL_LOCKED);
}
END_TEST

/* The guest holds its locks until a line comes, and then closes the file and keeps it mapped. */
START_TEST(a_lock_of_a_guest_holds_the_host_up)
{
    struct run run = machine_shell(
        "echo text >$S/file; mkfifo $S/orders $S/news;" RUN
        " --dir $S:rw $T/files holding $S/file <$S/orders >$S/news & exec 3>$S/orders 4<$S/news;"
        "for step in 1 2; do read news <&4; echo $news; $T/files locking $S/file; echo >&3; done;"
        "wait");

    ck_assert_str_eq(run.out, "held\nclosed\n" ALL_LOCKED);
}
END_TEST

START_TEST(unsupported_commands_are_named)
{
    struct run run = machine_shell("$FPUVM run $T/files commanding /dev/null");

    assert_contains(run.err, "fcntl(F_SETLEASE)");
    assert_contains(run.err, "ioctl(TCSETS)");
    assert_contains(run.err, "ioctl(0x1234)");
    assert_contains(run.err, "socket(AF_INET)");
}
END_TEST

START_TEST(a_terminal_is_read_and_not_changed)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);

    if (master < 0 || unlockpt(master))
        test_skip("this host has no pseudo-terminals");

    const char *ours = machine_run("$T/files typing /dev/stdin <%s", ptsname(master)).out;
    const char *native = machine_shell("$T/files typing /dev/stdin <%s", ptsname(master)).out;
    int same = (int)(strlen(native) - strlen(" = 0\n"));

    ck_assert_str_eq(ours, machine_text("%.*s: Operation not permitted\n", same, native));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, events_are_as_in_linux, 0, 2);
    tcase_add_test(tests, a_shared_folder_is_as_in_linux);
    tcase_add_test(tests, scratch_files_are_as_in_linux);
    tcase_add_test(tests, named_pipes_are_as_in_linux);
    tcase_add_test(tests, each_guest_has_its_own_shared_memory);
    tcase_add_test(tests, scratch_files_count_against_the_memory_limit);
    tcase_add_test(tests, guests_lock_each_other_out);
    tcase_add_test(tests, a_lock_of_the_host_holds_a_guest_up);
    tcase_add_test(tests, a_lock_of_a_guest_holds_the_host_up);
    tcase_add_test(tests, unsupported_commands_are_named);
    tcase_add_test(tests, a_terminal_is_read_and_not_changed);
}
