/* Data in .text that looks like code, and uses of the FPU that look like none. */
#include <cpuid.h>
#include <sched.h>
#include <sys/syscall.h>

#include "fpu/core/x86.h"
#include "guest-tests/lib/scenes.h"

#define ROUNDS 200

/* The string's last byte starts an instruction that swallows the whole routine. */
__asm__(".text; .p2align 12; .ascii \"v1.5\"; load_mxcsr: ldmxcsr (%rdi); ret; .p2align 12");
void load_mxcsr(const uint32_t *value);

/* xorps, fld1 and addps, among nops. */
__asm__(".text; table: .long 0x90c0570f, 0x90e8d990, 0x90c1580f, 0x90909090; .p2align 12");
extern const volatile uint32_t table[4];

/* Beside `sum`, whose rounding it must not change. */
static void tag(void)
{
    static const uint32_t round_up = 0x5f80;

    for (int i = 0; i < ROUNDS; i++) {
        sched_yield();
        load_mxcsr(&round_up);
    }
}

static void sum(void)
{
    volatile double total = 0;

    for (int i = 1; i <= ROUNDS; i++) {
        sched_yield();
        total += 1.0 / i;
    }
    printf("%a\n", total);
}

static __attribute__((noinline)) uint32_t checksum(const volatile uint32_t *words)
{
    __asm__("" : "+r"(words));
    return ((words[0] * 31 + words[1]) * 31 + words[2]) * 31 + words[3];
}

static void table_by_argument(void)
{
    sched_yield();

    uint32_t value = checksum(table);

    SHOW(value);
}

static void table_by_operand(void)
{
    uint32_t word;

    sched_yield();
    __asm__ volatile("mov table(%%rip), %0" : "=r"(word));
    SHOW(word);
}

static void table_by_pointer(void)
{
    static const volatile uint32_t *volatile pointer = table;

    sched_yield();

    uint32_t word = pointer[0];

    SHOW(word);
}

/* XGETBV with ECX=1 tells which components are in use. It prints "hidden" if CPUID denies that. */
static void in_use(void)
{
    const unsigned has_xgetbv1 = 1 << 2, avx = 1 << 2;
    unsigned eax, ebx, ecx, edx;

    __cpuid_count(LEAF_XSAVE, 1, eax, ebx, ecx, edx);
    if (!(eax & has_xgetbv1) || !__builtin_cpu_supports("avx2")) {
        puts("hidden");
        return;
    }
    __asm__ volatile("vpcmpeqb %%ymm1, %%ymm1, %%ymm1; syscall; mov $1, %%ecx; xgetbv"
                     : "=a"(eax)
                     : "a"(SYS_sched_yield)
                     : "rcx", "rdx", "r11", "xmm1");
    SHOW(eax & avx);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(tag),
        SCENE(sum),
        SCENE(table_by_argument),
        SCENE(table_by_operand),
        SCENE(table_by_pointer),
        SCENE(in_use),
    };

    return scenes_play(argc > 1 ? argv[1] : NULL, scenes, COUNT_OF(scenes));
}
