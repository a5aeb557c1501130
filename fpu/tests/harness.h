/* SPDX-License-Identifier: MIT */
/*
 * What every test program shares: main(), skips that are counted, and seeded random numbers.
 * A program runs the tests that its arguments name, as NAME or NAME:INDEX, or else all of them.
 */
#ifndef FPU_TESTS_HARNESS_H
#define FPU_TESTS_HARNESS_H

#include <check.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fpu/core/count_of.h"

/* Check's is deprecated, and the monitor has a macro of this name. */
#undef fail

/* Each program defines this, and adds its tests to `tests`. They run from the checkout's top. */
void add_tests(TCase *tests);

/* Check can select neither one test nor one turn of a loop, so its macros add tests through this.
 */
void test_add(TCase *tests, const TTest *test, int signal, int status, int start, int end);
#define _tcase_add_test test_add

/*
 * The calls below end the test, if they must, and work from a helper function too.
 *
 * Skips it for a reason that lies in the processor, the kernel or a sanitizer.
 */
_Noreturn void test_skip(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Skips it for want of something that can be installed or fetched. $FPUVM_STRICT fails it. */
_Noreturn void test_missing(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* test_missing(), unless the program is on PATH. */
void test_need_program(const char *name);

/* Without a usable /dev/kvm, leaves the test to tools/run-tests, which repeats it inside QEMU. */
void test_need_kvm(void);

/* Whether this runs inside the emulator "qemu" or "bochs", each of which gets a few things wrong.
 */
bool test_is_inside(const char *emulator);

/* "build/NAME", or NAME in the folder that $FPUVM_BUILD names. Lasts until the test ends. */
const char *test_built(const char *name);

/* NAME in an empty folder of this test's own, which the harness removes. */
const char *test_scratch(const char *name);

uint64_t test_random(uint64_t *seed);
void test_random_fill(uint64_t *seed, void *buffer, size_t size);

#endif
