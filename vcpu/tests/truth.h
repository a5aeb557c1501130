/* Checks the evidence in a program that lists its own FPU instructions, as the mixer's do. */
#ifndef VCPU_TESTS_TRUTH_H
#define VCPU_TESTS_TRUTH_H

struct coverage {
    unsigned sites, patched;
    unsigned closed; /* pieces that start in a page that is closed whole */
};

/* Fails the test if a page with evidence lacks a site, or has a wrong one. */
struct coverage truth_check(const char *path);

#endif
