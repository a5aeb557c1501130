#include "vmm/task/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "vmm/task/guest.h"
#include "vmm/task/names.h"

long call_wait(struct thread *thread, enum wait_kind kind, uint64_t key, struct thread_list *list)
{
    thread->call.wait = kind;
    thread->call.key = key;
    sched_block(thread, list, thread->call.deadline);
    return CALL_BLOCKED;
}

long call_wait_restartable(struct thread *thread, enum wait_kind kind, uint64_t key,
                           struct thread_list *list)
{
    return signal_pending(thread) ? CALL_INTERRUPTED : call_wait(thread, kind, key, list);
}

long call_unsupported(struct thread *thread, long error, const char *command, ...)
{
    struct guest_result *result = thread->guest->result;
    struct command_count *row = result->commands, *last = row + COMMAND_ROWS - 1;
    char buffer[SYSCALL_NAME_MAX], text[28], name[sizeof(row->name)];
    va_list args;

    va_start(args, command);
    vsnprintf(text, sizeof(text), command, args);
    va_end(args);
    snprintf(name, sizeof(name), "%.17s(%s)", syscall_name(result, thread->call.number, buffer),
             text);
    while (row < last && row->count && strcmp(row->name, name) != 0)
        row++;
    snprintf(row->name, sizeof(row->name), "%s", row < last ? name : "other commands");
    row->count++;
    return error;
}

long call_refuse(struct thread *thread, long error, uint32_t command, const char *const *names,
                 size_t count)
{
    return command < count && names[command] ? call_unsupported(thread, error, "%s", names[command])
                                             : call_unsupported(thread, error, "%#x", command);
}
