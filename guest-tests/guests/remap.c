/* In each round, maps `kib` KiB, writes a byte to each page, and unmaps them. */
#include <sys/mman.h>

#include "guest-tests/lib/guest.h"

int main(int argc, char **argv)
{
    uint64_t rounds = 1000, kib = 1024;

    (void)argc;
    GUEST_PARSE(argv, NUMBER(rounds), NUMBER(kib));
    for (; rounds; rounds--) {
        volatile char *pages =
            mmap(NULL, kib << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (pages == MAP_FAILED)
            guest_exit(GUEST_FAILED, "cannot have that much memory");
        for (uint64_t at = 0; at < kib << 10; at += 4096)
            pages[at] = 1;
        munmap((void *)pages, kib << 10);
    }
    return 0;
}
