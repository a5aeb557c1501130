/*
 * `mixer SEED` writes a program, in assembly, that mixes routines, padding, strings and tables in
 * .text. It yields, runs one routine or reads one table, and so on, and prints a checksum. Its FPU
 * state depends on its number of arguments. So when two of them take turns, an FPU instruction
 * that does not trap changes the checksum, and so does a patched byte of data.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "fpu/core/count_of.h"
#include "guest-tests/mixer/truth.h"

#define GROUPS 40 /* each has a page, or two, so that one doubt does not close them all */
#define PAGE   4096

#define emit(format, ...) printf("\t" format "\n", ##__VA_ARGS__)
#define pick(choices)     ((choices)[below(COUNT_OF(choices))])

static uint64_t seed;
static unsigned labels;
static unsigned unwind_percent, size_percent; /* of routines that have those bounds */
static bool dead;                             /* the routine being written never runs */

static unsigned below(unsigned limit)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(seed >> 33) % limit;
}

static bool chance(unsigned percent)
{
    return below(100) < percent;
}

static unsigned here(void)
{
    printf(".L%u:\n", ++labels);
    return labels;
}

/* What is neither run nor read may be patched in any way. */
static void tell(int kind, unsigned start)
{
    if (!dead)
        emit(".pushsection " TRUTH_SECTION ",\"\"; .quad %d, .L%u, .L%u; .popsection", kind, start,
             here());
}

static void fpu(void)
{
    static const char *const instructions[] = {
        "movd %xmm7, %eax",     "movq %xmm7, %rax",         "pextrw $1, %xmm7, %eax",
        "paddq %xmm6, %xmm7",   "pshufd $57, %xmm7, %xmm7", "paddd constant(%rip), %xmm7",
        "movmskps %xmm7, %eax", "psubw %xmm7, %xmm6",       "fchs",
        "fistl result(%rip)",   "stmxcsr result(%rip)",     "movss %xmm7, result(%rip)",
    };
    unsigned start = here();

    emit("%s", pick(instructions));
    tell(TRUTH_SITE, start);
}

/* Some of these hold an FPU instruction's bytes. */
static void integers(void)
{
    static const char *const instructions[] = {
        "add $0x90c0570f, %eax",
        "xor %ebx, %eax",
        "lea 0xd9(%rax,%rax), %eax",
        "rol $15, %eax",
        "crc32 %ebx, %eax",
        "movabs $0xe8d9c1580f9b, %rdx",
        "test $1, %al; jz 1f; lock; 1: incl result(%rip)",
        "test $2, %al; jz 1f; not %eax; 1:",
    };

    for (unsigned n = below(3); n; n--)
        emit("%s", pick(instructions));
}

static void work(void)
{
    integers();
    if (chance(75))
        fpu();
    if (chance(30))
        integers();
}

static void padding(void)
{
    static const char *const kinds[] = {".p2align 4",    ".p2align 6",    ".p2align 4, 0xcc",
                                        ".p2align 3, 0", ".skip 3, 0x90", ".nops 70"};

    if (chance(60))
        emit("%s", pick(kinds));
}

/* Several end in the first byte of an instruction that swallows the next four. */
static void string(void)
{
    static const char *const strings[] = {
        "v1.5", "5", "rev=", "fast path", "AES for x86_64 -", "100%", "SHA1\\n", "built by hand",
    };

    emit("%s \"%s\"", chance(70) ? ".ascii" : ".asciz", pick(strings));
}

/* Words that decode as FPU instructions, as whole routines, or as nothing. */
static void table(void)
{
    static const unsigned words[] = {0x90c0570f, 0x90e8d990, 0x90c1580f, 0x90909090,
                                     0xc3c0570f, 0xc3e8d99b, 0x3ff00000, 0};

    for (int i = 0; i < 4; i++)
        emit(".long %#x", chance(85) ? pick(words) : below(1U << 31));
}

/* Between these two go the lines that main() runs just after a yield. They leave a result in EAX.
 */
static void begin_step(void)
{
    emit(".pushsection .text.main");
    emit("mov $24, %%eax; syscall");
}

static void end_step(void)
{
    emit("imul $31, %%ebx; add %%eax, %%ebx; add result(%%rip), %%ebx");
    emit(".popsection");
}

static void load_address(unsigned label, const char *reg)
{
    if (chance(50)) {
        emit("lea .L%u(%%rip), %s", label, reg);
        return;
    }
    emit(".pushsection .data; .p2align 3; 1: .quad .L%u; .popsection", label);
    emit("mov 1b(%%rip), %s", reg);
}

static void read_from_main(unsigned label)
{
    begin_step();
    if (chance(25)) {
        emit("mov .L%u(%%rip), %%eax", label);
    } else {
        load_address(label, "%rdi");
        emit("call sum");
    }
    end_step();
}

static void leave(void)
{
    emit("pop %%rbp; %s", chance(80) ? "ret" : "jmp nothing");
}

static void jump_table(void)
{
    unsigned rows = ++labels, end = ++labels, cases[4];

    /* Every case runs, in turn. */
    emit("mov turn(%%rip), %%ecx; and $3, %%ecx; lea .L%u(%%rip), %%rdx", rows);
    emit("movslq (%%rdx,%%rcx,4), %%rcx; add %%rdx, %%rcx; jmp *%%rcx");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cases[i] = here();
        work();
        if (chance(40))
            leave();
        else if (chance(60))
            emit("jmp .L%u", end);
    }
    printf(".L%u:\n", end);
    leave();
    emit(".pushsection %s", chance(50) ? ".rodata" : ".text.tables, \"ax\"");
    printf(".p2align 2\n.L%u:\n", rows);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        emit(".long .L%u - .L%u", cases[i], rows);
    emit(".popsection");
}

/* A routine that holds a table of its own. */
static void table_inside(void)
{
    unsigned data = ++labels, end = ++labels, place = below(5);
    bool reads_it = place >= 2 || dead || chance(50);

    if (!reads_it)
        read_from_main(data);
    else if (place != 4)
        emit("lea .L%u(%%rip), %%rdi; call sum", data);
    if (place == 0)
        leave();
    else if (place == 1)
        emit("jmp .L%u", end);
    else if (place == 2)
        emit("test %%rsp, %%rsp; jnz .L%u; call abort@PLT", end);
    else if (place == 3)
        emit("test %%rsp, %%rsp; jnz .L%u", end);
    else
        emit("call .L%u", end);
    printf(".L%u:\n", data);
    table();
    printf(".L%u:\n", end);
    if (place == 4)
        emit("pop %%rdi; call sum");
    if (place) {
        work();
        leave();
    }
}

static void body(void)
{
    unsigned kind = below(10);

    if (kind < 4) {
        work();
        emit("ret");
        return;
    }
    emit("push %%rbp");
    work();
    if (kind == 4) {
        jump_table();
    } else if (kind == 5) {
        table_inside();
    } else if (kind == 6) {
        /* What follows the routine then follows a call. */
        emit("test %%rsp, %%rsp; jz 2f");
        leave();
        emit("2: call abort@PLT");
    } else {
        emit("call nothing");
        work();
        leave();
    }
}

/* It starts by going to `neighbour`, unless that is 0. Returns its label, or 0 if it is dead. */
static unsigned routine(unsigned neighbour)
{
    bool unwinds = chance(unwind_percent), sized = chance(size_percent);
    unsigned label = here();

    printf("routine%u:\n", label);
    if (unwinds)
        emit(".cfi_startproc");
    if (neighbour && !dead)
        emit("%s .L%u", chance(50) ? "call" : "test %rsp, %rsp; jnz", neighbour);
    body();
    if (unwinds)
        emit(".cfi_endproc");
    if (sized)
        emit(".type routine%u, @function; .size routine%u, . - routine%u", label, label, label);
    return dead ? 0 : label;
}

static void call_from_main(unsigned label)
{
    begin_step();
    if (chance(65)) {
        emit("call .L%u", label);
    } else {
        load_address(label, "%rdx");
        emit("call *%%rdx");
    }
    end_step();
}

static void group(unsigned number)
{
    unsigned uncalled = 0;

    emit(".section .text.mixed%u, \"ax\"; .p2align 12", number);
    if (chance(30))
        emit(".skip %u, 0xcc", PAGE - 1 - below(40));
    for (unsigned n = 1 + below(5); n; n--) {
        unsigned start = here(), kind = below(10);

        dead = kind < 7 && chance(10);
        if (kind < 7) {
            bool calls = uncalled && chance(50);
            unsigned label = routine(calls ? uncalled : 0);

            if (uncalled && !(calls && label))
                call_from_main(uncalled);
            uncalled = label;
        } else if (kind < 9) {
            string();
        } else {
            table();
            read_from_main(start);
        }
        padding();
        tell(TRUTH_PIECE, start);
        /* Leave some padding to the linker. */
        if (chance(15))
            emit(".section .text.mixed%u_%u, \"ax\"; .p2align %u", number, n, 4 + below(4));
    }
    if (uncalled)
        call_from_main(uncalled);
}

static const char opening[] =
    ".data; .p2align 4\n"
    "constant: .long 1, 2, 3, 4\n"
    "result: .long 0\n"
    "turn: .long 4\n"
    "format: .asciz \"%08x\\n\"\n"
    ".section .text.main, \"ax\"; .p2align 12\n"
    "nothing: .cfi_startproc; ret; .cfi_endproc\n"
    "sum: .cfi_startproc; imul $31, (%rdi), %eax; add 4(%rdi), %eax; imul $31, %eax\n"
    "  add 8(%rdi), %eax; imul $31, %eax; add 12(%rdi), %eax; ret; .cfi_endproc\n"
    ".globl main\n"
    "main: .cfi_startproc; push %rbx; push %rdi; imul $0x9e3779b1, %edi, %ebx\n"
    "  movd %ebx, %xmm7; pshufd $0, %xmm7, %xmm7; movdqa %xmm7, %xmm6; fildl (%rsp)\n"
    "  and $3, %edi; shl $13, %edi; or $0x1f80, %edi; mov %edi, (%rsp); ldmxcsr (%rsp); pop %rdi\n"
    "again:\n";

static const char closing[] =
    ".section .text.main\n"
    "  decl turn(%rip); jnz again\n"
    "  fistpl result(%rip); movd %xmm7, %esi; add %ebx, %esi; add result(%rip), %esi\n"
    "  lea format(%rip), %rdi; xor %eax, %eax; call printf@PLT\n"
    "  xor %eax, %eax; pop %rbx; ret; .cfi_endproc; .p2align 12\n"
    ".section .note.GNU-stack, \"\", @progbits\n";

int main(int argc, char **argv)
{
    static const unsigned percents[] = {0, 0, 50, 100};

    if (argc != 2) {
        fputs("usage: mixer SEED\n", stderr);
        return 2;
    }
    seed = strtoull(argv[1], NULL, 10) * 0x9e3779b97f4a7c15;
    unwind_percent = pick(percents);
    size_percent = pick(percents);
    fputs(opening, stdout);
    for (unsigned number = 0; number < GROUPS; number++)
        group(number);
    fputs(closing, stdout);
    return fflush(stdout) != 0;
}
