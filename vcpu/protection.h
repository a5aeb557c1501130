/* Tells a general-protection fault from the #UD that some hosts raise in its place. */
#ifndef VCPU_PROTECTION_H
#define VCPU_PROTECTION_H

#include "vcpu/context.h"

#define INSTRUCTION_MAX 15

/*
 * PVM raises #UD for some instructions that a processor faults with #GP. Given the bytes at a #UD,
 * says whether this was one of those.
 */
bool decode_is_protection_fault(const uint8_t *bytes, size_t size, const struct registers *regs,
                                uint64_t fs_base, uint64_t xcr0);

#endif
