/*
 * The shim is a library that tests preload into fpuvm, to watch its calls and to break them. A test
 * and the shim share this structure through the file that $FPUVM_SHIM names. Without that it only
 * plays the host that $FPUVM_SHIM_WIDE asks for, so that any test can run on it.
 */
#ifndef GUEST_TESTS_SHIM_SHIM_H
#define GUEST_TESTS_SHIM_SHIM_H

#include <stdbool.h>
#include <stdint.h>

#define SHIM_MARK      0x6d61726b00000000
#define SHIM_MARK_MASK 0xffffffff00000000

enum shim_call {
    SHIM_ALLOCATION,
    SHIM_MMAP,
    SHIM_IOCTL,
    SHIM_CALLS
};

enum shim_action {
    SHIM_WATCH,
    SHIM_FAIL,       /* call number `at` of kind `call` */
    SHIM_NO_KVM,     /* opening /dev/kvm fails with `error` */
    SHIM_IGNORE_TS,  /* as a host does that ignores CR0.TS */
    SHIM_READ_MARKS, /* from here on, only once there are `vcpu` vCPUs, and from entry `at` */
    SHIM_DROP_SAVE,
    SHIM_DROP_RESTORE,
    SHIM_FLIP_BIT, /* number `bit` of each saved image */
    SHIM_OPEN_GATE,
};

struct shim {
    /* Orders. Things are numbered from 1. */
    enum shim_action action;
    enum shim_call call;
    uint64_t at, vcpu, bit;
    int error;

    /* The host to play. Zeros leave it as it is. */
    bool wide; /* guests get the processor's CPUID and XCR0, whatever is set */
    int physical_bits, slots;

    /* Seen in the whole run. */
    _Atomic uint64_t calls[SHIM_CALLS], vms, vcpus;
    _Atomic uint64_t first_runs, unsafe_first_runs; /* a VM's, and those that a signal could hit */

    /* Seen since the last vCPU was created, which leaves the probe's work out. */
    _Atomic uint64_t entries, gets, sets, other_ioctls, sregs_writes, own_marks, foreign_marks;
};

#endif
