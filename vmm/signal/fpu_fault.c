#include "vmm/signal/fpu_fault.h"

#include <vfpu/image.h>

#define EXCEPTION_FLAGS 0x3f
#define MXCSR_MASKS     7 /* how far the masks lie above the flags */

/* In the order of their flags, in MXCSR and in the x87 status word. */
static const struct {
    const char *name;
    int code;
} fpu_exceptions[] = {
    {"invalid operation", FPE_FLTINV}, {"denormal operand", FPE_FLTUND},
    {"divide by zero", FPE_FLTDIV},    {"overflow", FPE_FLTOVF},
    {"underflow", FPE_FLTUND},         {"inexact", FPE_FLTRES},
};

/* Reads only the area's FXSAVE part: its header may list components that are not the guest's. */
static uint32_t control_word(const struct thread *thread, enum vfpu_register which)
{
    struct vfpu_layout layout = *thread->commons->layout;
    uint32_t value = 0;

    vfpu_layout_select(&layout, VFPU_FORM_FXSAVE, VFPU_FEATURES_LEGACY);
    vfpu_image_get(&layout, thread->context.area, vfpu_layout_size(&layout), which, 0, &value,
                   which == VFPU_REG_MXCSR ? sizeof(uint32_t) : sizeof(uint16_t));
    return value;
}

/* The flags that are set and not masked. */
static uint32_t raised_flags(const struct thread *thread)
{
    uint32_t mxcsr = control_word(thread, VFPU_REG_MXCSR);

    return EXCEPTION_FLAGS &
           (thread->signals.trap == VECTOR_XM
                ? mxcsr & ~(mxcsr >> MXCSR_MASKS)
                : control_word(thread, VFPU_REG_FSW) & ~control_word(thread, VFPU_REG_FCW));
}

int fpu_fault_code(const struct thread *thread)
{
    static const int precedence[] = {0, 2, 3, 1, 4, 5};
    uint32_t flags = raised_flags(thread);

    for (size_t i = 0; i < COUNT_OF(precedence); i++)
        if (flags >> precedence[i] & 1)
            return fpu_exceptions[precedence[i]].code;
    return FPE_FLTINV;
}

void fpu_fault_describe(FILE *out, const struct thread *thread)
{
    uint32_t flags = raised_flags(thread);
    const char *separator = ": ";

    fprintf(out, " for an unmasked %s exception",
            thread->signals.trap == VECTOR_XM ? "SSE" : "x87");
    for (size_t i = 0; i < COUNT_OF(fpu_exceptions); i++) {
        if (flags >> i & 1) {
            fprintf(out, "%s%s", separator, fpu_exceptions[i].name);
            separator = ", ";
        }
    }
    if (thread->signals.trap == VECTOR_XM)
        fprintf(out, " (MXCSR 0x%04x)", control_word(thread, VFPU_REG_MXCSR));
    else
        fprintf(out, " (FSW 0x%04x, FCW 0x%04x)", control_word(thread, VFPU_REG_FSW),
                control_word(thread, VFPU_REG_FCW));
}
