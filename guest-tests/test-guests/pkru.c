/*
 * Gives PKRU, which CPUID hides and PVM allows, a value. That must outlast switches and handlers,
 * and pass to threads and children. A handler and a new program start with 0, which opens every
 * key.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#include "guest-tests/lib/guest.h"
#include "guest-tests/lib/handle.h"

#define TURNS 10

/* No page has these keys, so closing them is harmless. */
#define CLOSE_KEY(key) (1U << 2 * (key))

static uint64_t value;

static void expect(uint64_t wanted, const char *complaint)
{
    uint32_t found;

    __asm__ volatile("rdpkru" : "=a"(found) : "c"(0) : "rdx");
    if (found != wanted)
        guest_exit(GUEST_FAILED, complaint);
}

static void set(uint64_t pkru)
{
    __asm__ volatile("wrpkru" : : "a"(pkru), "c"(0), "d"(0) : "memory");
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    expect(0, "a handler did not start afresh");
    set(CLOSE_KEY(13));
    sched_yield();
    expect(CLOSE_KEY(13), "a switch changed a handler's PKRU");
}

static void hold(uint64_t pkru)
{
    set(pkru);
    for (int turn = 0; turn < TURNS; turn++) {
        sched_yield();
        expect(pkru, "a switch changed PKRU");
        if (turn % 3 == 2 && raise(SIGUSR1) == 0)
            expect(pkru, "a handler changed PKRU");
    }
}

static void *live_as_thread(void *unused)
{
    expect(value, "a thread lacks its creator's PKRU");
    hold(value | CLOSE_KEY(14));
    return unused;
}

static _Noreturn void live_as_child(void)
{
    expect(value, "a child lacks its parent's PKRU");
    hold(value | CLOSE_KEY(15));
    execl("/proc/self/exe", "pkru", "0", "0", NULL);
    guest_exit(GUEST_FAILED, "cannot exec");
}

int main(int argc, char **argv)
{
    uint64_t children = 1;
    pthread_t thread;
    int status;

    (void)argc;
    expect(0, "a program did not start afresh");
    GUEST_PARSE(argv, NUMBER(value), NUMBER(children));
    handle(SIGUSR1, on_signal, 0);
    hold(value);
    while (children--) {
        if (fork() == 0)
            live_as_child();
        if (pthread_create(&thread, NULL, live_as_thread, NULL))
            guest_exit(GUEST_FAILED, "cannot start a thread");
        hold(value);
        if (pthread_join(thread, NULL) || wait(&status) < 0 || status)
            guest_exit(GUEST_FAILED, "a child failed");
        expect(value, "a child or a thread changed PKRU");
    }
    return 0;
}
