/* Two processes, each of which does what the guest `yield` does. */
#include "guest-tests/lib/guest.h"

int main(int argc, char **argv)
{
    uint64_t rounds = 1000;

    (void)argc;
    GUEST_PARSE(argv, NUMBER(rounds));

    long child = guest_syscall(SYS_fork, 0, 0, 0, 0);

    for (; child >= 0; rounds--) {
        __asm__ volatile("pcmpeqd %xmm0, %xmm0");
        if (!rounds)
            return child && guest_syscall(SYS_wait4, child, 0, 0, 0) != child;
        guest_yield();
    }
    guest_exit(GUEST_FAILED, "cannot fork");
}
