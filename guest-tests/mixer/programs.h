/* For tests: the mixer's programs, which mixer.mk builds. */
#ifndef GUEST_TESTS_MIXER_PROGRAMS_H
#define GUEST_TESTS_MIXER_PROGRAMS_H

#include <stdio.h>
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

/* As in mixer.mk. */
#define MIXED_QUICK    32
#define MIXED_ALL      128
#define PLAIN_ALL      16
#define CONSTANT_FIRST 8
#define CONSTANT_END   12

/* The path of one, or test_missing(). */
static inline const char *linked_program(const char *folder, int number)
{
    char name[64];

    snprintf(name, sizeof(name), "%s/%d.missing", folder, number);
    if (access(test_built(name), F_OK) == 0)
        test_missing("%s is not installed", test_read_file(test_built(name), NULL));
    snprintf(name, sizeof(name), "%s/%d", folder, number);
    return test_built(name);
}

#endif
