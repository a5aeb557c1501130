#include "vmm/load/stack.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

#include "vmm/mm/access.h"
#include "vmm/signal/frame.h"
#include "vmm/vdso/vdso.h"

#define AUXV_WORDS  44
#define STACK_SPARE (2 * PAGE + PATH_MAX) /* the auxiliary vector, and room to start */
#define CLOCK_TICKS 100

struct stack {
    struct space *space;
    guest_addr bytes; /* grows down */
    guest_addr words; /* grows up, below that */
    int error;
};

static void put(struct stack *stack, guest_addr at, const void *bytes, size_t size)
{
    if (guest_write(stack->space, at, bytes, size))
        stack->error = -ENOMEM;
}

static guest_addr push_bytes(struct stack *stack, const void *bytes, size_t size)
{
    put(stack, stack->bytes -= size, bytes, size);
    return stack->bytes;
}

static void put_word(struct stack *stack, uint64_t word)
{
    put(stack, stack->words, &word, sizeof(word));
    stack->words += sizeof(word);
}

/* Writes the strings upwards from `*at`, and their pointers and a NULL to the words. */
static void put_strings(struct stack *stack, guest_addr *at, const char *const *strings)
{
    for (; *strings; strings++) {
        put_word(stack, *at);
        put(stack, *at, *strings, strlen(*strings) + 1);
        *at += strlen(*strings) + 1;
    }
    put_word(stack, 0);
}

static size_t measure(const char *const *strings, uint64_t *bytes)
{
    size_t count = 0;

    while (strings[count])
        *bytes += strlen(strings[count++]) + 1;
    return count;
}

/* argc, and each list with its NULL. */
static uint64_t count_words(const struct launch *launch, uint64_t *bytes)
{
    return 1 + measure(launch->argv, bytes) + 1 + measure(launch->env, bytes) + 1;
}

uint64_t launch_size(const struct launch *launch)
{
    uint64_t bytes = 0, words = count_words(launch, &bytes);

    return bytes + words * sizeof(uint64_t);
}

bool launch_fits(const struct launch *launch)
{
    uint64_t size = launch_size(launch);

    return size <= ARGUMENTS_MAX && size + STACK_SPARE <= launch->stack_size;
}

/* On x86 it is EDX of CPUID's leaf 1. */
static uint64_t hardware_capabilities(const struct kvm_cpuid2 *cpuid)
{
    for (uint32_t i = 0; i < cpuid->nent; i++)
        if (cpuid->entries[i].function == 1)
            return cpuid->entries[i].edx;
    return 0;
}

static int build_stack(struct launch *launch, struct space *space, const struct commons *commons)
{
    const struct program *program = launch->program;
    struct stack stack = {.space = space, .bytes = STACK_TOP - sizeof(uint64_t)};
    uint64_t bytes = 0, unused = 0, words = count_words(launch, &bytes);
    uint8_t seed[16];

    if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
        return -errno;

    guest_addr name = push_bytes(&stack, program->path, strlen(program->path) + 1);
    guest_addr strings = stack.bytes -= bytes;
    guest_addr platform = push_bytes(&stack, "x86_64", sizeof("x86_64"));
    guest_addr random = push_bytes(&stack, seed, sizeof(seed));
    const uint64_t pairs[][2] = {
        {commons->vdso->page ? AT_SYSINFO_EHDR : AT_IGNORE, VDSO_START},
        {AT_MINSIGSTKSZ, signal_stack_min(commons->layout)},
        {AT_HWCAP, hardware_capabilities(commons->host->cpuid)},
        {AT_PAGESZ, PAGE},
        {AT_CLKTCK, CLOCK_TICKS},
        {AT_PHDR, launch->placement.headers},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, program->main.header_count},
        {AT_BASE, launch->placement.interpreter},
        {AT_FLAGS, 0},
        {AT_ENTRY, launch->placement.entry},
        {AT_UID, getuid()},
        {AT_EUID, geteuid()},
        {AT_GID, getgid()},
        {AT_EGID, getegid()},
        {AT_SECURE, 0},
        {AT_RANDOM, random},
        {AT_HWCAP2, getauxval(AT_HWCAP2)},
        {AT_EXECFN, name},
        {AT_PLATFORM, platform},
        {AT_NULL, 0},
    };

    _Static_assert(sizeof(pairs) <= AUXV_WORDS * sizeof(uint64_t),
                   "the next line leaves this room");
    launch->sp = stack.words =
        round_down(stack.bytes - (words + AUXV_WORDS) * sizeof(uint64_t), 16);
    put_word(&stack, measure(launch->argv, &unused));
    put_strings(&stack, &strings, launch->argv);
    put_strings(&stack, &strings, launch->env);
    put(&stack, stack.words, pairs, sizeof(pairs));
    return stack.error;
}

int launch_build(struct launch *launch, struct space *space, const struct commons *commons)
{
    int error = map_program(space, launch->program, &launch->placement);

    if (!error)
        error = vdso_map(commons->vdso, space);
    if (!error)
        error = map_stack(space, launch->program, launch->stack_size, launch->eager_stack);
    return error ? error : build_stack(launch, space, commons);
}
