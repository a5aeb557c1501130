/* Reads the monotonic clock `rounds` times. */
#include <time.h>

#include "guest-tests/lib/guest.h"

int main(int argc, char **argv)
{
    uint64_t rounds = 1000;
    struct timespec now;

    (void)argc;
    GUEST_PARSE(argv, NUMBER(rounds));
    for (; rounds; rounds--)
        if (clock_gettime(CLOCK_MONOTONIC, &now))
            return GUEST_FAILED;
    return 0;
}
