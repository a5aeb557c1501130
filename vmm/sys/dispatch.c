#include "vmm/sys/dispatch.h"

#include <pthread.h>

#include "vmm/signal/deliver.h"
#include "vmm/sys/syscall.h"

#define LANDLOCK_CREATE_RULESET 444 /* from Linux 5.13 */

/* One for each file here. Each ends with a row of zeros. */
extern const struct syscall control_calls[], socket_calls[], edit_calls[], futex_calls[],
    identity_calls[], io_calls[], limit_calls[], memory_calls[], page_calls[], path_calls[],
    poll_calls[], process_calls[], signal_calls[], thread_calls[], time_calls[], timer_calls[],
    wait_calls[];

static const struct syscall *const tables[] = {
    control_calls, socket_calls, edit_calls, futex_calls, identity_calls, io_calls,
    limit_calls,   memory_calls, page_calls, path_calls,  poll_calls,     process_calls,
    signal_calls,  thread_calls, time_calls, timer_calls, wait_calls,
};

static const struct syscall *by_number[SYSCALL_NUMBERS];

static void index_tables(void)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct syscall *row = tables[i]; row->handler; row++)
            by_number[row->number] = row;
}

bool syscall_is_known(uint32_t number)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;

    pthread_once(&indexed, index_tables);
    return number < SYSCALL_NUMBERS && by_number[number];
}

/* glibc, libuv and xz try these, and do the same work without them. That is not worth a mention. */
static bool is_optional(uint32_t number)
{
    return number == SYS_rseq || number == SYS_io_uring_setup || number == LANDLOCK_CREATE_RULESET;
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

static void finish(struct thread *thread, long result)
{
    thread->call.resumed = true;
    thread->call.in_progress = result == CALL_BLOCKED;
    if (result == CALL_BLOCKED || result == CALL_NO_RESULT)
        return;
    context_set_result(&thread->context, result == CALL_INTERRUPTED ? -EINTR : result);
    if (result == CALL_INTERRUPTED)
        signal_deliver(thread, true);
}

void syscall_continue(struct thread *thread)
{
    finish(thread, by_number[thread->call.number]->handler(thread, thread->call.arguments));
}

void syscall_begin(struct thread *thread)
{
    struct call *call = &thread->call;

    *call = (struct call){.deadline = NEVER};
    call->number = context_call(&thread->context, call->arguments);

    struct syscall_count *count = count_of(thread->guest->result, call->number);
    bool is_known = syscall_is_known(call->number);

    if (is_known || is_optional(call->number))
        count->answered++;
    else
        count->unknown++;
    if (!is_known)
        finish(thread, -ENOSYS);
    else if (signal_deliverable(thread) & STOPPING)
        call->in_progress = true; /* the stop comes first, or it would interrupt the call */
    else if (!thread->exiting)
        syscall_continue(thread);
}
