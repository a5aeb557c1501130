/* What the monitor asks about a single instruction. */
#ifndef VCPU_DECODE_H
#define VCPU_DECODE_H

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

void decoder_init(ZydisDecoder *decoder);

/*
 * Whether it uses state that XSAVE keeps: all that CR0.TS would stop, and xgetbv, rdpkru and
 * wrpkru. In doubt, yes: a needless trap is harmless, a missed one is not.
 */
bool decode_uses_fpu(const ZydisDecodedInstruction *info);

#endif
