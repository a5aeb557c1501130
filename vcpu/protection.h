/* Tells a general-protection fault from the #UD that some hosts raise in its place. */
#ifndef VCPU_PROTECTION_H
#define VCPU_PROTECTION_H

#include <linux/kvm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * PVM raises #UD for some instructions that a processor faults with #GP. Given the bytes at a #UD,
 * says whether this was one of those.
 */
bool decode_is_protection_fault(const uint8_t *bytes, size_t size, const struct kvm_regs *regs,
                                uint64_t fs_base, uint64_t xcr0);

#endif
