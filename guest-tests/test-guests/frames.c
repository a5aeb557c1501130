/* frames SCENE [MXCSR]: a handler reads, edits or damages the XSAVE image in its signal frame. */
#include <stdlib.h>
#include <unistd.h>

#include "guest-tests/lib/handle.h"
#include "guest-tests/lib/registers.h"
#include "guest-tests/lib/scenes.h"

enum {
    X87 = 1,
    SSE = 2,
    AVX = 4,
    CARRY_FLAG = 1,
    IO_PRIVILEGE = 0x3000
};

struct image {
    uint16_t control, status;
    uint8_t legacy[20];
    uint32_t mxcsr, mxcsr_mask;
    uint64_t x87[8][2], xmm[16][2];
    uint8_t unused[48];
    uint32_t magic, frame_size; /* Linux's description of what follows */
    uint64_t features;
    uint32_t size, padding[7];
    uint64_t present, compacted, reserved[6];
    uint64_t ymm[16][2];
};

static struct registers in, out;

/*
 * For frames that Linux reads as FXSAVE images. It then clears the AVX state, which on a host with
 * no compacted XSAVE resets MXCSR too. Only the initial value comes back the same on every host.
 */
static uint32_t legacy_mxcsr = 0x1f80;

static void (*edit)(struct image *image, mcontext_t *machine);

static void on_signal(int number, siginfo_t *info, void *context)
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

    (void)number, (void)info;
    edit((struct image *)machine->fpregs, machine);
}

INTEGER_ONLY static void signal_self(void *process)
{
    long call = SYS_kill;

    __asm__ volatile("syscall" : "+a"(call) : "D"(process), "S"(SIGUSR1) : "rcx", "r11", "memory");
}

static void play(void (*change)(struct image *, mcontext_t *))
{
    uint64_t seed = 1;

    do
        registers_invent(&in, guest_widest_unit(), &seed);
    while (in.initial);
    edit = change;
    handle(SIGUSR1, on_signal, 0);
    puts("before");
    registers_hold(&in, &out, signal_self, (void *)(long)getpid());
    printf("control %#x, tags %#x, MXCSR %#x\n", (uint16_t)out.x87.control, (uint16_t)out.x87.tags,
           out.mxcsr);
    guest_print("XMM3", out.vectors[3][0]);
    guest_print("YMM3", out.vectors[3][2]);
    guest_print("vectors", guest_hash(0, out.vectors, sizeof(out.vectors)));
    guest_print("masks", guest_hash(0, out.masks, sizeof(out.masks)));
}

#define EDIT(name, ...)                                               \
    static void edit_##name(struct image *image, mcontext_t *machine) \
    {                                                                 \
        (void)image, (void)machine;                                   \
        __VA_ARGS__;                                                  \
    }                                                                 \
    static void name(void)                                            \
    {                                                                 \
        play(edit_##name);                                            \
    }

static void describe(const struct image *image)
{
    uint32_t end;

    memcpy(&end, (const char *)image + image->size, sizeof(end));
    SHOW((uintptr_t)image % 64);
    SHOW(image->magic);
    SHOW(end);
    SHOW(image->frame_size - image->size);
    SHOW(image->features & image->present & (X87 | SSE | AVX));
    SHOW(image->compacted);
    SHOW(image->control == in.x87.control && image->mxcsr == in.mxcsr);
    SHOW(image->xmm[15][1] == in.vectors[15][1]);
    SHOW(in.unit < UNIT_AVX2 || image->ymm[15][1] == in.vectors[15][3]);
}

EDIT(read_only, describe(image))
EDIT(new_vector, image->xmm[3][0] = 0x1234)
EDIT(new_upper_half, if (image->features & AVX) image->ymm[3][0] = 0x5678)
EDIT(new_modes, image->mxcsr = 0x7f80, image->control = 0x0f7f)
EDIT(x87_absent, image->present &= ~(uint64_t)X87)
EDIT(avx_absent, image->present &= ~(uint64_t)AVX)
EDIT(no_image, machine->fpregs = NULL)
EDIT(no_magic, image->magic = 0, image->mxcsr = legacy_mxcsr)
EDIT(no_closing_magic, memset((char *)image + image->size, 0, sizeof(uint32_t)),
     image->mxcsr = legacy_mxcsr)
EDIT(oversized, image->size = UINT32_MAX, image->mxcsr = legacy_mxcsr)
EDIT(privileged_flags, machine->gregs[REG_EFL] |= IO_PRIVILEGE | CARRY_FLAG)
EDIT(reserved_mxcsr, image->mxcsr = UINT32_MAX)
EDIT(reserved_header, image->reserved[0] = 1)
EDIT(unknown_component, image->present |= 1ULL << 40)
EDIT(unmapped_image, machine->fpregs = (void *)PAGE)
EDIT(misaligned_image, machine->fpregs = (void *)((char *)image + 8))
EDIT(non_canonical_return, machine->gregs[REG_RIP] = INT64_MIN)

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(read_only),
        SCENE(new_vector),
        SCENE(new_upper_half),
        SCENE(new_modes),
        SCENE(x87_absent),
        SCENE(avx_absent),
        SCENE(no_image),
        SCENE(no_magic),
        SCENE(no_closing_magic),
        SCENE(oversized),
        SCENE(privileged_flags),
        SCENE(reserved_mxcsr),
        SCENE(reserved_header),
        SCENE(unknown_component),
        SCENE(unmapped_image),
        SCENE(misaligned_image),
        SCENE(non_canonical_return),
    };

    if (argc > 2)
        legacy_mxcsr = (uint32_t)strtoul(argv[2], NULL, 0);
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
