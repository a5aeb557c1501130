/* From an exception to the signal that Linux sends for it, and from a fatal signal to a message. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "vcpu/gate/decode.h"
#include "vmm/task/guest.h"

#define SIGNAL_STATUS   128
#define FAULT_PRESENT   1U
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

/* Reads the area as its FXSAVE part alone: the header may list components that are not the guest's.
 */
static uint32_t control_word(const struct thread *thread, enum vfpu_register which)
{
    struct vfpu_layout layout = thread->guest->machine->layout;
    uint32_t value = 0;

    vfpu_layout_select(&layout, VFPU_FORM_FXSAVE, VFPU_FEATURES_LEGACY);
    vfpu_image_get(&layout, thread->context.area, vfpu_layout_size(&layout), which, 0, &value,
                   which == VFPU_REG_MXCSR ? sizeof(uint32_t) : sizeof(uint16_t));
    return value;
}

/* The flags that are set and not masked. The save area must be up to date. */
static uint32_t raised_flags(const struct thread *thread)
{
    uint32_t mxcsr = control_word(thread, VFPU_REG_MXCSR);

    return EXCEPTION_FLAGS &
           (thread->signals.trap == VECTOR_XM
                ? mxcsr & ~(mxcsr >> MXCSR_MASKS)
                : control_word(thread, VFPU_REG_FSW) & ~control_word(thread, VFPU_REG_FCW));
}

static int fpu_code(struct thread *thread)
{
    static const int precedence[] = {0, 2, 3, 1, 4, 5};
    uint32_t flags = thread_read_fpu(thread) ? raised_flags(thread) : 0;

    for (size_t i = 0; i < COUNT_OF(precedence); i++)
        if (flags >> precedence[i] & 1)
            return fpu_exceptions[precedence[i]].code;
    return FPE_FLTINV;
}

static bool hides_protection_fault(const struct thread *thread)
{
    const struct context *context = &thread->context;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH + 1];
    size_t size = 0;

    while (size < sizeof(bytes) &&
           guest_read(&thread->guest->memory, &bytes[size], context->regs.rip + size, 1) == 0)
        size++;
    return decode_is_protection_fault(bytes, size, &context->regs, context->fs.base,
                                      thread->guest->machine->host.xcr0);
}

static siginfo_t signal_of(int number, int code, guest_addr address)
{
    siginfo_t info = {.si_signo = number, .si_code = code};

    info.si_addr = (void *)address;
    return info;
}

static siginfo_t translate(struct thread *thread)
{
    const struct thread_signals *signals = &thread->signals;
    guest_addr rip = thread->context.regs.rip, address = signals->address;

    switch (signals->trap) {
    case VECTOR_DE:
        return signal_of(SIGFPE, FPE_INTDIV, rip);
    case VECTOR_MF:
    case VECTOR_XM:
        return signal_of(SIGFPE, fpu_code(thread), rip);
    case VECTOR_DB:
        return signal_of(SIGTRAP,
                         thread->context.regs.rflags & RFLAGS_TRAP ? TRAP_TRACE : TRAP_BRKPT, rip);
    case VECTOR_BP:
        return signal_of(SIGTRAP, SI_KERNEL, 0);
    case VECTOR_UD:
    case VECTOR_NM:
        return signal_of(SIGILL, ILL_ILLOPN, rip);
    case VECTOR_NP:
    case VECTOR_SS:
        return signal_of(SIGBUS, SI_KERNEL, 0);
    case VECTOR_AC:
        return signal_of(SIGBUS, BUS_ADRALN, 0);
    case VECTOR_NO_PAGE:
        return signal_of(SIGBUS, BUS_ADRERR, 0);
    case VECTOR_PF:
        return signal_of(SIGSEGV,
                         regions_overlap(&thread->guest->memory.regions, address, address + 1)
                             ? SEGV_ACCERR
                             : SEGV_MAPERR,
                         address);
    default:
        return signal_of(SIGSEGV, SI_KERNEL, 0);
    }
}

void fault_raise(struct thread *thread, const struct event *event)
{
    struct thread_signals *signals = &thread->signals;

    signals->trap =
        event->vector == VECTOR_UD && hides_protection_fault(thread) ? VECTOR_GP : event->vector;
    signals->error = event->error;
    if (event->vector == VECTOR_PF)
        signals->address = event->address;

    siginfo_t info = translate(thread);

    signal_force(thread, &info);
}

static void describe_page_fault(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    const struct thread_signals *signals = &thread->signals;
    const char *access = signals->error & FAULT_FETCH   ? "executing"
                         : signals->error & FAULT_WRITE ? "writing"
                                                        : "reading";
    uint64_t from_stack = signals->address - thread->context.regs.rsp + PAGE;
    bool overflow = from_stack < 2 * PAGE && !(signals->error & (FAULT_FETCH | FAULT_PRESENT));

    fprintf(out, " %s %s address 0x%" PRIx64 "%s", access,
            info->si_code == SEGV_MAPERR ? "unmapped" : "protected", signals->address,
            overflow ? " (a stack overflow)" : "");
}

static void describe_fpu_fault(FILE *out, const struct thread *thread)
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

static void describe_cause(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    /* A code below 1 means that a program sent it. */
    if (info->si_code <= 0)
        return;
    if (info->si_signo == SIGSEGV && info->si_code != SI_KERNEL)
        describe_page_fault(out, thread, info);
    else if (info->si_signo == SIGSEGV && thread->signals.trap == VECTOR_GP)
        fputs(" for a protection fault (a privileged instruction, or a bad operand)", out);
    else if (info->si_signo == SIGSEGV)
        fputs(" for a signal frame that is invalid or does not fit", out);
    else if (info->si_signo == SIGFPE && info->si_code == FPE_INTDIV)
        fputs(" for an integer division", out);
    else if (info->si_signo == SIGFPE)
        describe_fpu_fault(out, thread);
    else if (info->si_signo == SIGILL)
        fputs(" for an illegal instruction", out);
    else if (info->si_signo == SIGBUS && info->si_code == BUS_ADRERR)
        fputs(" for a page past the end of a mapped file", out);
}

static void describe(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    const struct guest *guest = thread->guest;
    const char *name = sigabbrev_np(info->si_signo);
    uint64_t offset;
    const char *function = program_function(guest->program, thread->context.regs.rip, &offset);

    fprintf(out, "guest %zu (%.200s)", guest->index + 1, guest->result->argv[0]);
    if (guest->result->threads > 1)
        fprintf(out, ", thread %d", thread->tid);
    if (name)
        fprintf(out, ": killed by SIG%s", name);
    else
        fprintf(out, ": killed by signal %d", info->si_signo);
    describe_cause(out, thread, info);
    fprintf(out, ", at 0x%llx", thread->context.regs.rip);
    if (function)
        fprintf(out, " in %.200s+0x%" PRIx64, function, offset);
}

void fault_kill(struct thread *thread, const siginfo_t *info)
{
    struct guest *guest = thread->guest;
    struct machine *machine = guest->machine;
    char text[1024] = {0};

    /* After a failure of our own, the guest is not to blame. */
    if (guest->dying || machine->cut)
        return;

    FILE *out = fmemopen(text, sizeof(text) - 1, "w");

    if (out) {
        describe(out, thread, info);
        fclose(out);
    }
    /* Names come from the guest, and go to a terminal. */
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    if (!out || !(guest->result->fault = strdup(text)))
        machine_error(machine, "out of memory");
    else if (machine->run.fault)
        machine->run.fault(machine->run.arg, text);
    guest_exit(guest, SIGNAL_STATUS + info->si_signo);
}
