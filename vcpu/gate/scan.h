/* Finds the FPU instructions in a program, or a reason why that cannot be trusted. */
#ifndef VCPU_SCAN_H
#define VCPU_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Instructions from end to end. The whole pages around `bytes` must be readable. */
struct code_range {
    uint64_t address, size;
    const uint8_t *bytes;
};

struct code {
    const struct code_range *ranges; /* in order of address, and apart */
    size_t range_count;
    bool position_independent; /* no constant in it is an address */
};

struct scan {
    uint64_t *sites; /* the FPU instructions' addresses, in order */
    size_t site_count;
    bool uses_pkru;  /* no gate guards it, so nobody may run on what this code leaves */
    char doubt[128]; /* empty if the scan vouches for the code */
};

/* False if memory ran out. Release with scan_free() in any case. */
bool scan_code(struct scan *scan, const struct code *code);
void scan_free(struct scan *scan);

#endif
