/* The rules of docs/gates.md, one small program each. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "guest-tests/mixer/truth.h"
#include "vcpu/tests/truth.h"

/*
 * `fpu` marks an instruction that must be a site. `f` and `end` bound a function. `far` is a
 * function on another page, and `caller` adds lines to it. TABLE decodes as FPU instructions.
 */
static const char opening[] =
    ".macro truth kind, start; .pushsection " TRUTH_SECTION ",\"\"\n"
    "  .quad \\kind, \\start, 99f; .popsection; 99:; .endm\n"
    ".macro fpu words:vararg; 98: \\words; truth 1, 98b; .endm\n"
    ".macro f; .cfi_startproc; .endm\n"
    ".macro end; .cfi_endproc; .endm\n"
    ".macro caller words:vararg; .subsection 1; \\words; .subsection 2; .endm\n"
    ".macro pointer to; .pushsection .data; .quad \\to; .popsection; .endm\n"
    ".text; .globl _start; _start: far: nop; .type far, @function; .size far, last - far\n"
    ".text 2; ret; last: .p2align 12, 0xcc; piece:\n";
static const char closing[] = "\ntruth 0, piece; .p2align 12, 0xcc\n";

#define TABLE " .long 0x90c0570f, 0x90e8d990\n"

enum {
    CLOSED,
    OPEN
};

static const struct {
    const char *name;
    int expected;
    const char *code;
} programs[] = {
    {"unwind table", OPEN, "f; fpu fld1; mov $0x90c0570f, %eax; fpu xgetbv; ret; end"},
    {"sized symbol", OPEN, "g: fpu fld1; ret; .type g, @function; .size g, . - g; pointer g"},
    {"only a pointer", CLOSED, "g: fpu fld1; ret; pointer g"},
    {"a pointer and a prologue", OPEN,
     "g: push %rbx; fpu fld1; call far; pop %rbx; ret; pointer g"},
    {"a call", OPEN, "g: fpu fld1; ret; caller call g"},
    {"a call from a call", OPEN, "h: fpu fld1; ret; g: call h; fpu fchs; ret; caller call g"},
    {"harmless string", OPEN, ".ascii \"v1.5\"; f; fpu ldmxcsr (%rdi); ret; end"},
    {"string that swallows", OPEN, ".ascii \"5\"; f; fpu movd %xmm0, %eax; ret; end"},
    {"string that swallows code without bounds", CLOSED,
     ".ascii \"5\"; g: fpu movd %xmm0, %eax; ret; caller call g"},
    {"the same with a pointer", CLOSED, ".ascii \"5\"; g: fpu movd %xmm0, %eax; ret; pointer g"},
    {"string in a function", CLOSED,
     "f; ret; .ascii \"v1.5\"; g: fpu movd %xmm0, %eax; jmp far; end; caller call g"},
    {"table between functions", CLOSED, "f; ret; end; t:" TABLE "f; ret; end; pointer t"},
    {"table that returns", CLOSED, "f; ret; end; t:" TABLE "ret; caller mov t(%rip), %eax"},
    {"table at a function's end", CLOSED, "f; ret;" TABLE "end"},
    {"table that is jumped over", CLOSED, "f; jmp 1f;" TABLE "1: ret; end"},
    {"table that is branched over", CLOSED, "f; lea t(%rip), %rax; jnz 1f; t:" TABLE "1: ret; end"},
    {"table that is called over", CLOSED, "f; call 1f;" TABLE "1: pop %rax; ret; end"},
    {"table after a call", CLOSED,
     "f; jnz 1f; call far; t:" TABLE "1: lea t(%rip), %rax; ret; end"},
    {"table after a last call", CLOSED, "g: call far; t:" TABLE "ret; pointer t; caller call g"},
    {"table after a jump over padding", CLOSED,
     "f; ret; end; jmp t; .skip 200, 0x90; t:" TABLE "ret; pointer t"},
    {"padding", OPEN,
     "f; ret; end; jmp 1f; .skip 0xd9, 0x90; 1: .skip 3, 0; .nops 30; f; fpu fld1; ret; end"},
    {"zeros after a last call", OPEN,
     "g: call far; .skip 11, 0; h: fpu fld1; ret; caller call g; caller call h"},
    {"nops and zeros after a last call", OPEN,
     "g: call h; .nops 10; .skip 11, 0; h: fpu movd %xmm0, %eax; ret; caller call g"},
    {"one zero after a last call", OPEN,
     "g: call far; .byte 0; f; fpu movd %xmm0, %eax; ret; end; caller call g"},
    {"a case that starts with a zero", OPEN,
     "f; ret; add %al, 0x35(%rax); fpu movd %xmm0, %eax; jmp far; end"},
    {"reads its own instruction", CLOSED, "f; t: fpu fld1; mov t(%rip), %al; ret; end"},
    {"jump over a lock prefix", OPEN, "f; jz 1f; lock; 1: incl (%rax); fpu fld1; ret; end"},
    {"jump into an instruction", CLOSED, "f; jz 1f; .byte 0xb8; 1: fpu fld1; nop; nop; ret; end"},
    {"unknown instruction", CLOSED, "f; .byte 0xd5, 0x10, 0x01, 0xc0; ret; end"},
    {"runs past its bounds", CLOSED, "f; fpu fld1; end; int3"},
    {"relative jump table", OPEN,
     "f; lea t(%rip), %rdx; jmp *%rax; 1: fpu fld1; ret; 2: fpu fchs; ret; end\n"
     ".pushsection .rodata; t: .long 1b - t, 2b - t; .popsection"},
    {"absolute jump table", OPEN,
     "g: jmp *t(,%rax,8); 1: fpu fld1; 2: fpu fchs; ret; caller call g\n"
     ".pushsection .rodata; t: .quad 1b, 2b; .popsection"},
    {"computed jump to a loop", OPEN,
     "f; lea 1f(%rip), %rax; jmp *%rax; 1: fpu fld1; dec %ecx; jnz 1b; ret; end"},
    {"cold block or landing pad", OPEN, "f; ret; fpu fld1; jmp far; end"},
    {"block that the function before branches to", OPEN,
     "f; jz 1f; ret; end; f; ret; end; f; ret; 1: fpu fld1; ret; end"},
    {"table that only data branches to", CLOSED,
     "f; ret; jz 1f; ret; end; f; ret; 1:" TABLE "ret; end"},
    {"table that a table branches to", CLOSED,
     "f; jnz 2f; t: jz 1f; 2: lea t(%rip), %rax; ret; end; f; ret; 1:" TABLE "ret; end"},
    {"across pages", OPEN,
     ".skip 4090, 0xcc; f; fpu fld1; fpu paddq 8(%rax), %xmm1; mov $0xd9d9d9, %eax; ret; end"},
    {"constant across pages", OPEN,
     ".skip 4095, 0xcc; f; mov $0x90c0570f, %eax; fpu fld1; ret; end"},
};

static void check(int row, const char *flags)
{
    const char *source = test_scratch("program.s"), *program = test_scratch("program");
    char text[2048];

    snprintf(text, sizeof(text), "%s%s%s", opening, programs[row].code, closing);
    test_write_file(source, text, strlen(text));

    struct outcome built = test_shell("gcc -nostdlib -static %s -o %s %s", flags, program, source);

    assert_status(built, 0);

    struct coverage coverage = truth_check(program);
    bool open = !coverage.closed && coverage.patched == coverage.sites;

    ck_assert_msg(open == programs[row].expected, "%s: %s", programs[row].name,
                  open ? "has evidence" : "is closed whole");
}

START_TEST(each_rule_holds)
{
    check(_i, "-Wl,--no-eh-frame-hdr");
    check(_i, "-Wl,--eh-frame-hdr");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_rule_holds, 0, COUNT_OF(programs));
}
