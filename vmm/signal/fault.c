#include "vmm/signal/fault.h"

#include "vcpu/protection.h"
#include "vmm/mm/access.h"
#include "vmm/mm/demand.h"
#include "vmm/signal/deliver.h"
#include "vmm/signal/fpu_fault.h"

static bool hides_protection_fault(const struct thread *thread)
{
    const struct registers regs = context_registers(&thread->context);
    uint8_t bytes[INSTRUCTION_MAX + 1];
    size_t size = 0;

    if (!thread->commons->host->hides_gp)
        return false;
    while (size < sizeof(bytes) && guest_read(thread->space, &bytes[size], regs.rip + size, 1) == 0)
        size++;
    return decode_is_protection_fault(bytes, size, &regs, context_base(&thread->context, BASE_FS),
                                      thread->commons->host->xcr0);
}

static siginfo_t signal_of(int number, int code, guest_addr address)
{
    siginfo_t info = {.si_signo = number, .si_code = code};

    info.si_addr = (void *)address;
    return info;
}

static siginfo_t translate(struct thread *thread)
{
    const struct registers regs = context_registers(&thread->context);
    guest_addr rip = regs.rip;

    switch (thread->signals.trap) {
    case VECTOR_DE:
        return signal_of(SIGFPE, FPE_INTDIV, rip);
    case VECTOR_MF:
    case VECTOR_XM:
        return signal_of(SIGFPE, thread_read_fpu(thread) ? fpu_fault_code(thread) : FPE_FLTINV,
                         rip);
    case VECTOR_DB:
        return signal_of(SIGTRAP, regs.rflags & RFLAGS_TRAP ? TRAP_TRACE : TRAP_BRKPT, rip);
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
    default:
        return signal_of(SIGSEGV, SI_KERNEL, 0);
    }
}

static siginfo_t translate_page_fault(enum page_fault kind, const struct event *event)
{
    const guest_addr address = event->address;

    if (kind == FAULT_NO_MEMORY)
        return signal_of(SIGKILL, SI_KERNEL, 0);
    if (kind == FAULT_PAST_END)
        return signal_of(SIGBUS, BUS_ADRERR, address);
    if (event->error & FAULT_KEY)
        return signal_of(SIGSEGV, SEGV_PKUERR, address);
    return signal_of(SIGSEGV, kind == FAULT_UNMAPPED ? SEGV_MAPERR : SEGV_ACCERR, address);
}

/* Whether to try again, to learn the address. Once is enough: the host may lack a page otherwise.
 */
static bool seeks_missing_page(struct thread *thread, unsigned vector)
{
    guest_addr ip = context_ip(&thread->context), *last = &thread->signals.missing_at;

    *last =
        vector == VECTOR_NO_PAGE && *last != ip && space_hide_missing_pages(thread->space) ? ip : 0;
    return *last != 0;
}

void fault_raise(struct thread *thread, const struct event *event)
{
    struct thread_signals *signals = &thread->signals;
    enum page_fault kind = FAULT_PROTECTED;

    if (seeks_missing_page(thread, event->vector) ||
        (event->vector == VECTOR_PF &&
         (kind = space_fault(thread->space, event->address, event->error)) == FAULT_MENDED))
        return;
    signals->trap =
        event->vector == VECTOR_UD && hides_protection_fault(thread) ? VECTOR_GP : event->vector;
    signals->error = event->error;
    if (event->vector == VECTOR_PF)
        signals->address = event->address;

    siginfo_t info =
        event->vector == VECTOR_PF ? translate_page_fault(kind, event) : translate(thread);

    signal_force(thread, &info);
}
