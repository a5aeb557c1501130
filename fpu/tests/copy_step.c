/* SPDX-License-Identifier: MIT */
#include "fpu/tests/copy_step.h"

#include <signal.h>
#include <ucontext.h>

#include "fpu/tests/harness.h"

#define EFLAGS_TF 0x100

static void (*volatile watcher)(uintptr_t next);

static void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    (void)number;
    (void)info;
    if (watcher) {
        registers[REG_EFL] |= EFLAGS_TF;
        watcher((uintptr_t)registers[REG_RIP]);
    } else {
        registers[REG_EFL] &= ~EFLAGS_TF;
    }
}

void copy_stepping(vfpu_copy_fn *copy, void *dst, const void *src, size_t size,
                   void (*watch)(uintptr_t next))
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};

#if defined(__SANITIZE_THREAD__)
    test_skip("ThreadSanitizer's own code cannot be stepped through");
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
    test_skip("ThreadSanitizer's own code cannot be stepped through");
#endif
#endif
    ck_assert_int_eq(sigaction(SIGTRAP, &action, NULL), 0);
    watcher = watch;
    __asm__ volatile("int3" : : : "memory");
    copy(dst, src, size);
    watcher = NULL;
    __asm__ volatile("nop" : : : "memory");
}
