/* A guest's first moment: its image, its standard streams, and the stack that execve() builds. */
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

#define AUXV_WORDS    40
#define STACK_SPARE   (2 * PAGE) /* the auxiliary vector, and room to start */
#define CLOCK_TICKS   100
#define DEFAULT_UMASK 022

struct stack {
    const struct memory *memory;
    guest_addr bytes; /* grows down */
    guest_addr words; /* grows up, below that */
};

/* The space has been checked, so these cannot fail. */
static guest_addr push_bytes(struct stack *stack, const void *bytes, size_t size)
{
    stack->bytes -= size;
    guest_write(stack->memory, stack->bytes, bytes, size);
    return stack->bytes;
}

static void put_word(struct stack *stack, uint64_t word)
{
    guest_write(stack->memory, stack->words, &word, sizeof(word));
    stack->words += sizeof(word);
}

/* Writes the strings upwards from `*at`, and their pointers and a NULL to the words. */
static void put_strings(struct stack *stack, guest_addr *at, char *const *strings)
{
    for (; *strings; strings++) {
        put_word(stack, *at);
        guest_write(stack->memory, *at, *strings, strlen(*strings) + 1);
        *at += strlen(*strings) + 1;
    }
    put_word(stack, 0);
}

static size_t measure(char *const *strings, uint64_t *bytes)
{
    size_t count = 0;

    while (strings[count])
        *bytes += strlen(strings[count++]) + 1;
    return count;
}

static void put_auxiliary_vector(struct stack *stack, const struct guest *guest, guest_addr name,
                                 guest_addr platform, guest_addr random)
{
    const struct program *program = guest->program;
    const uint64_t pairs[][2] = {
        {AT_MINSIGSTKSZ, signal_frame_size(guest->machine)},
        {AT_PAGESZ, PAGE},
        {AT_CLKTCK, CLOCK_TICKS},
        {AT_PHDR, program->headers},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, program->header_count},
        {AT_BASE, 0},
        {AT_FLAGS, 0},
        {AT_ENTRY, program->entry},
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
                   "build_stack() leaves this room");
    guest_write(stack->memory, stack->words, pairs, sizeof(pairs));
}

/* Moves `*top` down to the stack pointer. */
static bool build_stack(const struct guest *guest, guest_addr *top, struct failure *failure)
{
    char *const *argv = guest->result->argv, *const *env = guest->machine->config.env;
    struct stack stack = {.memory = &guest->memory, .bytes = *top - sizeof(uint64_t)};
    uint64_t bytes = 0, argc = measure(argv, &bytes),
             words = 1 + argc + 1 + measure(env, &bytes) + 1;
    uint64_t size = bytes + words * sizeof(uint64_t);
    uint8_t seed[16];

    if (size > ARGUMENTS_MAX)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: its arguments and variables take %" PRIu64
                       " bytes, past the limit of %" PRIu64,
                       argv[0], size, ARGUMENTS_MAX);
    if (size + STACK_SPARE > guest->memory.stack_size)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: its stack has no room for its arguments; raise --memory",
                       argv[0]);
    if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
        return fail(failure, "getrandom failed: %m");

    guest_addr strings = stack.bytes -= bytes, name = strings;
    guest_addr platform = push_bytes(&stack, "x86_64", sizeof("x86_64"));
    guest_addr random = push_bytes(&stack, seed, sizeof(seed));

    *top = stack.words = round_down(stack.bytes - (words + AUXV_WORDS) * sizeof(uint64_t), 16);
    put_word(&stack, argc);
    put_strings(&stack, &strings, argv);
    put_strings(&stack, &strings, env);
    put_auxiliary_vector(&stack, guest, name, platform, random);
    return true;
}

static bool load(struct guest *guest, guest_addr *top, struct failure *failure)
{
    const struct program *program = guest->program;
    const char *name = guest->result->argv[0];
    uint64_t needed = guest->memory.stack_size;

    for (size_t i = 0; i < program->segment_count; i++)
        if (program->segments[i].rights & PROT_WRITE)
            needed += program->segments[i].end - program->segments[i].start;
    if (needed > guest->memory.limit)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: its variables and stack take %" PRIu64
                       " KiB, and --memory is %" PRIu64 " KiB",
                       name, needed / KIB, guest->memory.limit / KIB);
    if (guest->memory.brk_start > guest->memory.space.size / 2)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: it ends at %#" PRIx64 ", too high for a guest's window",
                       name, guest->memory.brk_start);

    int error = memory_load(&guest->memory, top);

    if (error || guest->memory.broken)
        return fail(failure, "%s: cannot map its image: %s", name,
                    strerror(guest->memory.broken ? guest->memory.broken : -error));
    return true;
}

bool guest_start(struct guest *guest, struct failure *failure)
{
    struct machine *machine = guest->machine;
    const struct program *program = guest->program;
    guest_addr stack;

    ZERO_FROM(guest, threads);
    TAILQ_INIT(&guest->threads);
    TAILQ_INIT(&guest->io_waiters);
    guest->next_tid = GUEST_PID;
    guest->umask = DEFAULT_UMASK;
    guest->result->pinned = program->scan.doubt[0] ? program->scan.doubt : NULL;
    if (!load(guest, &stack, failure) || !build_stack(guest, &stack, failure))
        return false;

    struct thread *thread = streams_open(guest) ? thread_create(guest) : NULL;

    if (!thread)
        return fail_memory(failure);
    snprintf(thread->name, sizeof(thread->name), "%s", basename(guest->result->argv[0]));
    thread->context.regs.rip = program->entry;
    thread->context.regs.rsp = stack;
    machine->live_guests++;
    sched_enqueue(thread, &machine->workers[guest->index % machine->config.vcpus]);
    return true;
}
