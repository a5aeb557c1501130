/* state SCENE: FPU state that CR0.TS does not guard everywhere, or that a host gives unasked. */
#include <cpuid.h>

#include "fpu/core/x86.h"
#include "guest-tests/lib/handle.h"
#include "guest-tests/lib/scenes.h"

enum {
    TURNS = 20,
    XGETBV1 = 1 << 2,
    X87_AND_SSE = 3,
    XMM5_OFFSET = 160 + 5 * 16,
    NO_ACCESS_TO_KEY_0 = 1,
    TILE_ROWS = 48,
};

#define YIELD "mov $24, %%eax; syscall;"

static _Alignas(64) unsigned char area[PAGE];

static void clear_vectors(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    __asm__ volatile("vzeroall");
}

/* Trusts CPUID and XCR0, as libc does. */
static void avx_across_signal(void)
{
    const uint64_t in[4] = {1, 2, 3, 4};
    uint64_t out[4] = {1, 2, 3, 4};
    long call = SYS_kill;

    handle(SIGUSR1, clear_vectors, 0);
    if (guest_widest_unit() >= UNIT_AVX2)
        __asm__ volatile("vmovdqu %2, %%ymm7; syscall; vmovdqu %%ymm7, %0"
                         : "=m"(out), "+a"(call)
                         : "m"(in), "D"((long)getpid()), "S"(SIGUSR1)
                         : "rcx", "r11", "xmm7", "memory");
    printf("ymm7 %d %d %d %d\n", (int)out[0], (int)out[1], (int)out[2], (int)out[3]);
}

/* As lazy binding does, with XSAVE as a slice's first use of the FPU, and XRSTOR as the next's. */
static void save_and_restore(void)
{
    long wrong = 0;

    for (uint64_t turn = 1; turn <= TURNS; turn++) {
        uint64_t saved, restored;

        __asm__ volatile("movq %2, %%xmm5;" YIELD
                         "mov %3, %%eax; xsave64 %0; pxor %%xmm5, %%xmm5;" YIELD
                         "mov %3, %%eax; xrstor64 %0; movq %%xmm5, %1"
                         : "+m"(area), "=b"(restored)
                         : "r"(turn), "i"(X87_AND_SSE), "d"(0)
                         : "rax", "rcx", "r11", "xmm5");
        memcpy(&saved, area + XMM5_OFFSET, sizeof(saved));
        wrong += saved != turn || restored != turn;
    }
    SHOW(wrong);
}

static void empty_mmx(void)
{
    long wrong = 0;

    for (int turn = 0; turn < TURNS; turn++) {
        __asm__ volatile("pxor %%mm0, %%mm0;" YIELD "emms; fxsave64 %0"
                         : "=m"(area)
                         :
                         : "rax", "rcx", "r11");
        wrong += area[4] != 0; /* the tags */
    }
    SHOW(wrong);
}

static void xgetbv1_offered(void)
{
    unsigned eax, ebx, ecx, edx;

    __cpuid_count(LEAF_XSAVE, 1, eax, ebx, ecx, edx);
    printf("%d\n", (eax & XGETBV1) != 0);
}

static void xcr0(void)
{
    unsigned low;

    __asm__ volatile(YIELD YIELD "xor %%ecx, %%ecx; xgetbv" : "=a"(low) : : "rcx", "rdx", "r11");
    printf("%u\n", low);
}

/* Its PKRU forbids all memory while the other guests run. */
static void forbid_memory(void)
{
    for (int turn = 0; turn < TURNS; turn++)
        __asm__ volatile("mov %0, %%eax; xor %%ecx, %%ecx; wrpkru;" YIELD
                         "xor %%eax, %%eax; xor %%ecx, %%ecx; wrpkru"
                         :
                         : "i"(NO_ACCESS_TO_KEY_0), "d"(0)
                         : "rax", "rcx", "r11", "memory");
}

static void report_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    SHOW(info->si_code == SEGV_PKUERR && info->si_addr == area);
    _exit(0);
}

/* The handler needs its stack, so it runs only if it gets a fresh PKRU. */
static void touch_forbidden_memory(void)
{
    handle(SIGSEGV, report_fault, 0);
    __asm__ volatile("movb $1, (%3); wrpkru; movb $2, (%3); ud2"
                     :
                     : "a"(NO_ACCESS_TO_KEY_0), "c"(0), "d"(0), "r"(area)
                     : "memory");
}

/* Older assemblers lack AMX. */
#define STTILECFG_RBX ".byte 0xc4, 0xe2, 0x79, 0x49, 0x03;"
#define LDTILECFG_RBX ".byte 0xc4, 0xe2, 0x78, 0x49, 0x03;"

/* Does not ask CPUID. A host may lose the configuration, but must never show another's. */
static void configure_tiles(void)
{
    const unsigned char rows = (unsigned char)(1 + __builtin_ia32_rdtsc() / 64 % 16);
    const unsigned char own[64] = {1, [16] = 4, [TILE_ROWS] = rows};

    for (int turn = 0; turn < TURNS; turn++) {
        __asm__ volatile(STTILECFG_RBX : : "b"(area) : "memory");
        if (area[0] && (!turn || area[TILE_ROWS] != rows))
            guest_exit(GUEST_FAILED, "another guest's tiles are configured");
        __asm__ volatile(LDTILECFG_RBX YIELD : : "b"(own) : "rax", "rcx", "r11", "memory");
    }
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(avx_across_signal),
        SCENE(save_and_restore),
        SCENE(empty_mmx),
        SCENE(xgetbv1_offered),
        SCENE(xcr0),
        SCENE(forbid_memory),
        SCENE(touch_forbidden_memory),
        SCENE(configure_tiles),
    };

    (void)argc;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
