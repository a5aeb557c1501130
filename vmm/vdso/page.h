/* The page that the monitor writes and the vDSO reads. It follows the page of code. */
#ifndef VMM_VDSO_PAGE_H
#define VMM_VDSO_PAGE_H

#define VDSO_CLOCKS 12    /* up to CLOCK_TAI */
#define VDSO_SERVED 0x8f3 /* a bit for each that is no CPU clock and no alarm clock */
#define RATE_SHIFT  32

#define PAGE_SEQUENCE 0
#define PAGE_TICKS    8
#define PAGE_NS       16
#define PAGE_RATE     24
#define PAGE_OFFSETS  32

#ifndef __ASSEMBLER__

#include <stdint.h>

/* A clock reads ns + ((time-stamp counter - ticks) * rate >> RATE_SHIFT) + its offset. */
struct vdso_page {
    _Atomic uint64_t sequence; /* odd while the rest changes */
    uint64_t ticks, ns, rate;
    uint64_t offsets[VDSO_CLOCKS];
};

#endif
#endif
