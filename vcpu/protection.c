#include "vcpu/protection.h"

#include <Zydis/Zydis.h>

#include "vcpu/x86.h"

static uint64_t register_value(ZydisRegister reg, const struct registers *r, uint64_t next_rip)
{
    const uint64_t values[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};

    if (reg == ZYDIS_REGISTER_RIP || reg == ZYDIS_REGISTER_EIP)
        return next_rip;
    reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? values[reg - ZYDIS_REGISTER_RAX]
                                                                  : 0;
}

static bool is_enabled(const ZydisDecodedInstruction *info, uint64_t xcr0)
{
    switch (info->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_LEGACY:
        return true;
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return (xcr0 & VFPU_FEATURE_AVX) && info->meta.category != ZYDIS_CATEGORY_AMX_TILE;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return xcr0 & VFPU_FEATURES_AVX512;
    default:
        return false;
    }
}

/* Loads of control state fault on reserved bits. They have no other reason to fail. */
static bool loads_control_state(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_LDMXCSR:
    case ZYDIS_MNEMONIC_VLDMXCSR:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_XRSTOR:
    case ZYDIS_MNEMONIC_XRSTOR64:
        return true;
    default:
        return false;
    }
}

static uint64_t alignment_needed(const ZydisDecodedInstruction *info, uint64_t size)
{
    switch (info->meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_AVX1:
    case ZYDIS_EXCEPTION_CLASS_E1:
    case ZYDIS_EXCEPTION_CLASS_E1NF:
        return size;
    default:
        break;
    }
    if (info->meta.category == ZYDIS_CATEGORY_XSAVE ||
        info->meta.category == ZYDIS_CATEGORY_XSAVEOPT)
        return 64;
    return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && size % 16 == 0 ? 16 : 1;
}

bool decode_is_protection_fault(const uint8_t *bytes, size_t size, const struct registers *regs,
                                uint64_t fs_base, uint64_t xcr0)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction, *info = &instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);

    ZyanStatus status = ZydisDecoderDecodeFull(&decoder, bytes, size, info, operands);

    if (ZYAN_FAILED(status))
        return status == ZYDIS_STATUS_INSTRUCTION_TOO_LONG;
    if (!is_enabled(info, xcr0))
        return false;
    if (loads_control_state(info) || info->mnemonic == ZYDIS_MNEMONIC_INT)
        return true;
    /* Of the privileged ones, these are undefined outside ring 0 or outside their mode. */
    if (info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED)
        return info->meta.isa_ext != ZYDIS_ISA_EXT_VTX && info->meta.isa_ext != ZYDIS_ISA_EXT_SVM &&
               info->meta.isa_ext != ZYDIS_ISA_EXT_SMAP &&
               info->meta.isa_ext != ZYDIS_ISA_EXT_MONITOR;
    if (info->mnemonic == ZYDIS_MNEMONIC_UD0 || info->mnemonic == ZYDIS_MNEMONIC_UD1)
        return false;
    for (unsigned i = 0; i < info->operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        uint64_t next = regs->rip + info->length;

        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->size < 8)
            continue;

        uint64_t address = register_value(operand->mem.base, regs, next) +
                           register_value(operand->mem.index, regs, next) * operand->mem.scale +
                           (uint64_t)operand->mem.disp.value;

        address = info->address_width == 32 ? (uint32_t)address : address;
        address += operand->mem.segment == ZYDIS_REGISTER_FS ? fs_base : 0;
        if (!is_canonical(address) || address % alignment_needed(info, operand->size / 8))
            return true;
    }
    return false;
}
