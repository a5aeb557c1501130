/* From a system call's number to its handler, its count and its name. */
#include <stdio.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/sched.h"

static const struct syscall *const tables[] = {
    alarm_calls, edit_calls, futex_calls,  identity_calls, io_calls,   memory_calls,
    path_calls,  poll_calls, signal_calls, thread_calls,   time_calls,
};

static const char *const names[SYSCALL_NUMBERS] = {
#include "syscall_names.h" /* made by the build, from the kernel's headers */
};

static const struct syscall *by_number[SYSCALL_NUMBERS];

static void index_tables(void)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct syscall *row = tables[i]; row->handler; row++)
            by_number[row->number] = row;
}

const char *syscall_name(const struct guest_result *guest, size_t row,
                         char buffer[SYSCALL_NAME_MAX])
{
    if (row < SYSCALL_NUMBERS && names[row])
        return names[row];
    if (row == SYSCALL_ROWS - 1)
        return "other";
    snprintf(buffer, SYSCALL_NAME_MAX, "syscall_%u",
             row < SYSCALL_NUMBERS ? (uint32_t)row : guest->large_numbers[row - SYSCALL_NUMBERS]);
    return buffer;
}

static struct syscall_count *count_of(struct guest_result *guest, uint32_t number)
{
    size_t i = 0;

    if (number < SYSCALL_NUMBERS)
        return &guest->syscalls[number];
    while (i + 1 < COUNT_OF(guest->large_numbers) && guest->large_numbers[i] &&
           guest->large_numbers[i] != number)
        i++;
    guest->large_numbers[i] = number;
    return &guest->syscalls[SYSCALL_NUMBERS + i];
}

static long answer(struct thread *thread)
{
    const struct kvm_regs *regs = &thread->context.regs;
    const uint64_t arg[] = {regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9};
    struct guest *guest = thread->guest;
    uint32_t number = thread->call.number;
    long result = number < SYSCALL_NUMBERS && by_number[number]
                      ? by_number[number]->handler(thread, arg)
                      : -ENOSYS;

    if (guest->memory.broken)
        machine_error(guest->machine, "cannot change the memory of guest %zu: %s", guest->index + 1,
                      strerror(guest->memory.broken));
    return result;
}

static void finish(struct thread *thread, long result)
{
    thread->call.resumed = true;
    thread->call.in_progress = result == CALL_BLOCKED;
    if (result == CALL_BLOCKED || result == CALL_NO_RESULT)
        return;
    thread->context.regs.rax = (uint64_t)(result == CALL_INTERRUPTED ? -EINTR : result);
    if (result == CALL_INTERRUPTED)
        signal_deliver(thread, true);
}

void syscall_begin(struct thread *thread)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;

    pthread_once(&indexed, index_tables);
    thread->call = (struct call){.number = (uint32_t)thread->context.regs.rax, .deadline = NEVER};

    struct syscall_count *count = count_of(thread->guest->result, thread->call.number);
    long result = thread->guest->dying ? CALL_NO_RESULT : answer(thread);

    /* Every glibc program asks for rseq, and does as well without. That is not worth a mention. */
    if (result == -ENOSYS && thread->call.number != SYS_rseq)
        count->unknown++;
    else
        count->answered++;
    finish(thread, result);
}

void syscall_continue(struct thread *thread)
{
    finish(thread, answer(thread));
}

long call_wait(struct thread *thread, enum wait_kind kind, uint64_t key, struct thread_list *list)
{
    thread->call.wait = kind;
    thread->call.key = key;
    sched_block(thread, list);
    return CALL_BLOCKED;
}

long call_wait_io(struct thread *thread, uint64_t key)
{
    return signal_pending(thread) ? CALL_INTERRUPTED
                                  : call_wait(thread, WAIT_IO, key, &thread->guest->io_waiters);
}
