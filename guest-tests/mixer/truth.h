/* What the mixer knows of a program, and leaves in a section of it that is not loaded. */
#ifndef GUEST_TESTS_MIXER_TRUTH_H
#define GUEST_TESTS_MIXER_TRUTH_H

#include <stdint.h>

#define TRUTH_SECTION ".mixer"

struct truth {
    uint64_t kind, start, end;
};

enum {
    TRUTH_PIECE, /* bytes among which every FPU instruction is listed */
    TRUTH_SITE,
};

#endif
