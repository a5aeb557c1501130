/*
 * A canary for processes. In each round it forks with seeded values in every FPU register, which
 * the child must find too. The child must find nothing of the earlier ones, though it maps code and
 * data where they did. It then execs, with its registers full, and the new program must find them
 * fresh.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "guest-tests/lib/registers.h"

#define SPOT      ((unsigned char *)0x70000000)
#define SPOT_SIZE 8192

static uint64_t rounds = 100, seed = 1, exec_every = 4, nap = 100;
static char *const exec_words[] = {(char *)"heirs", (char *)"fresh", NULL};
static const struct timespec *nap_time;

/* The first instruction of the program sees what exec left. */
_Alignas(64) unsigned char first_state[512];
__asm__(".text; .globl first_instruction; .type first_instruction, @function\n"
        "first_instruction: fxsave64 first_state(%rip); jmp _start\n"
        ".size first_instruction, . - first_instruction");

/* While it sleeps its state stays live on a vCPU, and it may wake on another. */
INTEGER_ONLY static inline long nap_and_call(long number, long a, long b)
{
    long call = SYS_nanosleep;

    __asm__ volatile("syscall" : "+a"(call) : "D"(nap_time), "S"(0) : "rcx", "r11", "memory");
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(0) : "rcx", "r11", "memory");
    return number;
}

INTEGER_ONLY static void fork_now(void *child)
{
    *(long *)child = nap_and_call(SYS_fork, 0, 0);
}

INTEGER_ONLY static void exec_now(void *error)
{
    *(long *)error = nap_and_call(SYS_execve, (long)"/proc/self/exe", (long)exec_words);
}

static int check_fresh(void)
{
    /* The control word, MXCSR and its mask aside, a fresh state is all zeros. */
    for (size_t i = 0; i < 416; i++)
        if ((i < 28 || i >= 32) && first_state[i] != (i == 0    ? 0x7f
                                                      : i == 1  ? 3
                                                      : i == 24 ? 0x80
                                                      : i == 25 ? 0x1f
                                                                : 0))
            guest_exit(GUEST_FAILED, "a register outlived exec");
    return 0;
}

static void use_the_spot(uint32_t value)
{
    if (mmap(SPOT, SPOT_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != SPOT)
        _exit(GUEST_SKIPPED);
    for (size_t i = 0; i < SPOT_SIZE; i++)
        if (((volatile unsigned char *)SPOT)[i])
            guest_exit(GUEST_FAILED, "new memory holds an ended process's bytes");
    __builtin_memset(SPOT, 0xc3, SPOT_SIZE); /* ret */
    SPOT[0] = 0xb8;                          /* mov $value, %eax */
    __builtin_memcpy(SPOT + 1, &value, sizeof(value));
    if (mprotect(SPOT, SPOT_SIZE / 2, PROT_READ | PROT_EXEC))
        _exit(GUEST_SKIPPED);
    if (((uint32_t(*)(void))SPOT)() != value)
        guest_exit(GUEST_FAILED, "an ended process's code ran");
}

static _Noreturn void live_as_child(uint64_t round, uint64_t *state)
{
    struct registers in, out;
    long error = 0;

    use_the_spot((uint32_t)guest_random(state));
    if (exec_every && round % exec_every == 0) {
        registers_invent(&in, guest_widest_unit(), state);
        registers_hold(&in, &out, exec_now, &error);
        if (!registers_match(&in, &out))
            guest_exit(GUEST_FAILED, "a failed exec changed a register");
    }
    _exit(error ? GUEST_SKIPPED : 0);
}

/* A round that memory is lacking for is played again, so that tests may make the monitor's fail. */
int main(int argc, char **argv)
{
    struct registers in, out;

    if (argc == 2 && !__builtin_strcmp(argv[1], exec_words[1]))
        return check_fresh();
    GUEST_PARSE(argv, NUMBER(rounds), NUMBER(seed), NUMBER(exec_every), NUMBER(nap));
    nap_time = &(struct timespec){0, (long)nap * 1000};
    for (uint64_t round = 0, tries = 0; round < rounds;) {
        uint64_t state = seed + round;
        int status = GUEST_SKIPPED << 8;
        long child;

        registers_invent(&in, guest_widest_unit(), &state);
        registers_hold(&in, &out, fork_now, &child);
        if (!registers_match(&in, &out))
            guest_exit(GUEST_FAILED,
                       child ? "fork changed a register" : "a child lacks a register");
        if (!child)
            live_as_child(round, &state);
        if (child > 0)
            waitpid((pid_t)child, &status, 0);
        if (status && (status != GUEST_SKIPPED << 8 || ++tries > 1))
            guest_exit(GUEST_FAILED, "a child failed");
        round += !status;
    }
    guest_print("heirs", rounds);
    return 0;
}
