/* Forks `rounds` children, one at a time, each of which exits at once and is waited for. */
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/guest.h"

int main(int argc, char **argv)
{
    uint64_t rounds = 1000;

    (void)argc;
    GUEST_PARSE(argv, NUMBER(rounds));
    for (; rounds; rounds--) {
        pid_t child = fork();
        int status;

        if (!child)
            _exit(0);
        if (child < 0 || waitpid(child, &status, 0) != child || status)
            guest_exit(GUEST_FAILED, "a child failed");
    }
    return 0;
}
