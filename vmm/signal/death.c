#include "vmm/signal/death.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "vcpu/scrub.h"
#include "vmm/load/symbols.h"
#include "vmm/signal/fpu_fault.h"
#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

static void describe_page_fault(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    const struct thread_signals *signals = &thread->signals;
    const char *access = signals->error & FAULT_FETCH   ? "executing"
                         : signals->error & FAULT_WRITE ? "writing"
                                                        : "reading";
    uint64_t from_stack = signals->address - context_sp(&thread->context) + PAGE;
    /* A large frame may be first touched far above the stack pointer. */
    bool below_stack =
        signals->address >= BRK_END && signals->address < thread->space->landmarks.stack_bottom;
    bool overflow = from_stack < (below_stack ? STACK_MAX : 2 * PAGE) &&
                    !(signals->error & (FAULT_FETCH | FAULT_PRESENT));

    fprintf(out, " %s %s address 0x%" PRIx64 "%s", access,
            info->si_code == SEGV_MAPERR ? "unmapped" : "protected", signals->address,
            !overflow     ? ""
            : below_stack ? " (a stack overflow; see --stack)"
                          : " (a stack overflow)");
}

static void describe_missing_page(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    const struct region *region = regions_at(&thread->space->regions, (guest_addr)info->si_addr);
    const struct source *source = region ? region->source : NULL;

    fputs(" for a page past the end of a mapped file", out);
    if (source && source->path)
        fprintf(out, " (%.300s%s)", source->path,
                source_size(source) < round_up((uint64_t)source->stat.st_size, PAGE)
                    ? " was cut short while it was mapped"
                    : " is too short");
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
        fpu_fault_describe(out, thread);
    else if (info->si_signo == SIGILL)
        fputs(" for an illegal instruction", out);
    else if (info->si_signo == SIGBUS && info->si_code == BUS_ADRERR)
        describe_missing_page(out, thread, info);
    else if (info->si_signo == SIGKILL)
        fputs(" for touching more memory than --memory allows", out);
}

static void describe_place(FILE *out, const struct thread *thread)
{
    guest_addr ip = context_ip(&thread->context);
    const struct region *region = regions_at(&thread->space->regions, ip);
    const struct source *source = region ? region->source : NULL;
    struct symbol symbol;

    fprintf(out, ", at 0x%" PRIx64, ip);
    if (!source || !source->path)
        return;
    if (symbol_at(source->fd, region->offset + (ip - region->start), &symbol))
        fprintf(out, " in %s+0x%" PRIx64, symbol.name, symbol.distance);
    if (source != thread->process->program)
        fprintf(out, " (%.300s)", source->path);
}

/* Or NULL. Only glibc has sigabbrev_np(). */
static const char *name_of(int signal)
{
    static const char *const names[] = {
        NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
        "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
        "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};

    return (size_t)signal < COUNT_OF(names) ? names[signal] : NULL;
}

static void describe(FILE *out, const struct thread *thread, const siginfo_t *info)
{
    const struct process *process = thread->process;
    const char *name = name_of(info->si_signo);

    fprintf(out, "guest %zu (%.200s)", thread->guest->index + 1, thread->guest->result->argv[0]);
    if (process->pid != FIRST_PID || process->has_execed)
        fprintf(out, ", process %d (%.200s)", process->pid, process->program_path);
    if (process->thread_count > 1 || thread->tid != process->pid)
        fprintf(out, ", thread %d", thread->tid);
    if (name)
        fprintf(out, ": killed by SIG%s", name);
    else
        fprintf(out, ": killed by signal %d", info->si_signo);
    describe_cause(out, thread, info);
    describe_place(out, thread);
}

static void tell(struct thread *thread, const siginfo_t *info)
{
    const struct run_config *run = thread->commons->run;
    char text[1600] = {0};
    FILE *out = fmemopen(text, sizeof(text) - 1, "w");

    if (out) {
        describe(out, thread, info);
        fclose(out);
    }
    scrub(text);
    if (!out ||
        (thread->process->pid == FIRST_PID && !(thread->guest->result->fault = strdup(text))))
        machine_error(thread->commons, "out of memory");
    else if (run->fault)
        run->fault(run->arg, text);
}

void die_of_signal(struct thread *thread, const siginfo_t *info)
{
    /* Processes end each other with signals as a matter of course, and their parents hear of it. */
    bool is_fault =
        info->si_code > 0 && (SIGNAL_BIT(info->si_signo) & (SYNCHRONOUS | SIGNAL_BIT(SIGKILL)));

    /* After a failure of our own, the guest is not to blame. */
    if (thread->exiting || machine_is_cut(thread->commons))
        return;
    if (is_fault || thread->process->pid == FIRST_PID)
        tell(thread, info);
    process_exit(thread->process, info->si_signo);
}
