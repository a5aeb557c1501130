/* What the monitor asks about a single instruction. */
#ifndef VCPU_DECODE_H
#define VCPU_DECODE_H

#include <Zydis/Zydis.h>
#include <linux/kvm.h>
#include <stdbool.h>
#include <stdint.h>

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

void decoder_init(ZydisDecoder *decoder);

/* Whether CR0.TS would stop it. In doubt, yes: a needless trap is harmless, a missed one is not. */
bool decode_uses_fpu(const ZydisDecodedInstruction *info);

/*
 * PVM raises #UD for some instructions that a processor faults with #GP. Given the bytes at a #UD,
 * says whether this was one of those.
 */
bool decode_is_protection_fault(const uint8_t *bytes, size_t size, const struct kvm_regs *regs,
                                uint64_t fs_base, uint64_t xcr0);

#endif
