#include "vmm/signal/frame.h"

#include <errno.h>
#include <string.h>

#include "vmm/mm/access.h"
#include "vmm/task/thread.h"

/* The kernel's, which libc's headers leave out. */
#define KERNEL_SA_RESTORER   0x04000000
#define KERNEL_SS_AUTODISARM (1U << 31)

#define RED_ZONE       128
#define STACK_SIZE_MIN 2048
#define FXSAVE_SIZE    512
#define HEADER_END     576
#define MARKS_OFFSET   464 /* in the bytes that the processor leaves to software */
#define MAGIC_1        0x46505853U
#define MAGIC_2        0x46505845U
#define FRAME_FLAGS    7 /* UC_FP_XSTATE, UC_SIGCONTEXT_SS, UC_STRICT_RESTORE_SS */

union image {
    _Alignas(VFPU_IMAGE_ALIGN) uint8_t bytes[STATE_SIZE_MAX + sizeof(uint32_t)];
    struct {
        uint8_t legacy[FXSAVE_SIZE];
        uint64_t xstate_bv;
    };
};

/* They tell rt_sigreturn that more than an FXSAVE image follows. MAGIC_2 comes after it. */
struct marks {
    uint32_t magic, extended_size;
    uint64_t features;
    uint32_t size, padding[7];
};

struct frame {
    guest_addr return_address;
    uint64_t flags, link;
    struct alternate_stack stack;
    struct registers registers;
    uint16_t cs, gs, fs, ss;
    uint64_t error, trap, old_mask, fault_address;
    guest_addr image;
    uint32_t pkru; /* where the image has no room for it; Linux leaves these 64 bytes unused */
    uint32_t reserved[15];
    signal_set mask;
    siginfo_t info;
};

_Static_assert(sizeof(struct frame) == 440, "the size of Linux's rt_sigframe");

uint64_t signal_stack_min(const struct vfpu_layout *layout)
{
    uint64_t frame =
        sizeof(struct frame) + 16 + VFPU_IMAGE_ALIGN + vfpu_layout_size(layout) + sizeof(uint32_t);

    return max_u64(round_up(frame, 16), STACK_SIZE_MIN);
}

static bool stack_holds(const struct alternate_stack *stack, guest_addr address)
{
    return address > stack->start && address - stack->start <= stack->size;
}

static bool is_on_stack(const struct thread *thread)
{
    const struct alternate_stack *stack = &thread->signals.stack;

    return !(stack->flags & KERNEL_SS_AUTODISARM) &&
           stack_holds(stack, context_sp(&thread->context));
}

struct alternate_stack signal_get_stack(const struct thread *thread)
{
    struct alternate_stack stack = thread->signals.stack;

    stack.flags &= KERNEL_SS_AUTODISARM;
    stack.flags |= !stack.size ? SS_DISABLE : is_on_stack(thread) ? SS_ONSTACK : 0;
    return stack;
}

int signal_set_stack(struct thread *thread, const struct alternate_stack *stack)
{
    uint32_t mode = stack->flags & ~KERNEL_SS_AUTODISARM;

    if (is_on_stack(thread))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack->size < STACK_SIZE_MIN)
        return -ENOMEM;
    thread->signals.stack = (struct alternate_stack){.start = mode == SS_DISABLE ? 0 : stack->start,
                                                     .flags = stack->flags,
                                                     .size = mode == SS_DISABLE ? 0 : stack->size};
    return 0;
}

static bool write_image(struct thread *thread, guest_addr to)
{
    const struct vfpu_layout *layout = thread->commons->layout;
    const uint32_t size = (uint32_t)vfpu_layout_size(layout), magic = MAGIC_2;
    const struct marks marks = {
        MAGIC_1, size + (uint32_t)sizeof(magic), vfpu_layout_features(layout), size, {0}};
    union image saved, image;

    /* KVM may save components that are in no frame. */
    memcpy(saved.bytes, thread->context.area, size);
    saved.xstate_bv &= marks.features;
    if (vfpu_image_convert(layout, image.bytes, size, layout, saved.bytes, size, NULL))
        return false;
    /* So that a handler which knows only FXSAVE can change those registers. */
    image.xstate_bv |= VFPU_FEATURES_LEGACY;
    memcpy(image.bytes + MARKS_OFFSET, &marks, sizeof(marks));
    memcpy(image.bytes + size, &magic, sizeof(magic));
    return guest_write(thread->space, to, image.bytes, marks.extended_size) == 0;
}

/* Gives the thread the state in `image` or, if that is NULL, the initial one. */
static bool replace_state(struct thread *thread, const struct vfpu_layout *layout,
                          const union image *image)
{
    const struct vfpu_layout *own = thread->commons->layout;
    void *area = thread->context.area;

    return !(image ? vfpu_image_convert(own, area, vfpu_layout_size(own), layout, image,
                                        vfpu_layout_size(layout), NULL)
                   : vfpu_image_init(own, area, vfpu_layout_size(own)));
}

/* Whether guests can reach a PKRU that is in no image. If so, `whole` is a layout that has it. */
static bool has_pkru_apart(const struct commons *commons, struct vfpu_layout *whole)
{
    *whole = *commons->layout;
    return commons->host->state != vfpu_layout_features(whole) &&
           vfpu_layout_select(whole, VFPU_FORM_STANDARD, commons->host->state) == 0;
}

static bool write_frame(struct thread *thread, guest_addr to, struct frame *frame)
{
    struct vfpu_layout whole;

    if (has_pkru_apart(thread->commons, &whole) &&
        vfpu_image_get(&whole, thread->context.area, vfpu_layout_size(&whole), VFPU_REG_PKRU, 0,
                       &frame->pkru, sizeof(frame->pkru)))
        return false;
    return write_image(thread, frame->image) &&
           guest_write(thread->space, to, frame, sizeof(*frame)) == 0;
}

bool signal_push_frame(struct thread *thread, const siginfo_t *info, const struct action *action)
{
    struct thread_signals *signals = &thread->signals;
    struct registers regs = context_registers(&thread->context);
    bool enters = (action->flags & SA_ONSTACK) && signals->stack.size && !is_on_stack(thread);
    guest_addr top = enters ? signals->stack.start + signals->stack.size : regs.rsp - RED_ZONE;
    struct frame frame = {
        .return_address = action->restorer,
        .flags = FRAME_FLAGS,
        .stack = signals->stack,
        .registers = regs,
        .cs = USER_CS,
        .ss = USER_SS,
        .error = signals->error,
        .trap = signals->trap,
        .fault_address = signals->address,
        .image = round_down(top - vfpu_layout_size(thread->commons->layout) - sizeof(uint32_t),
                            VFPU_IMAGE_ALIGN),
        .mask = signals->has_saved_mask ? signals->saved_mask : signals->mask,
        .info = *info,
    };
    /* The handler starts as if it had been called. */
    guest_addr at = round_down(frame.image - sizeof(frame), 16) - sizeof(guest_addr);

    frame.old_mask = frame.mask;
    if (!(action->flags & KERNEL_SA_RESTORER) ||
        ((enters || is_on_stack(thread)) && !stack_holds(&signals->stack, at)) ||
        !thread_read_fpu(thread) || !write_frame(thread, at, &frame))
        return false;
    if (signals->stack.flags & KERNEL_SS_AUTODISARM)
        signals->stack = (struct alternate_stack){.flags = SS_DISABLE};
    regs.rip = action->handler;
    regs.rsp = at;
    regs.rax = 0;
    regs.rdi = (unsigned)info->si_signo;
    regs.rsi = at + offsetof(struct frame, info);
    regs.rdx = at + offsetof(struct frame, flags);
    regs.rflags &= ~(RFLAGS_DIRECTION | RFLAGS_TRAP);
    context_set_registers(&thread->context, &regs);
    return replace_state(thread, NULL, NULL) && thread_write_fpu(thread);
}

static bool has_marks(const struct thread *thread, guest_addr at, const struct marks *marks)
{
    uint32_t magic = 0;

    return marks->magic == MAGIC_1 && marks->size >= HEADER_END &&
           marks->size <= marks->extended_size &&
           marks->size <= vfpu_layout_size(thread->commons->layout) &&
           guest_read(thread->space, &magic, at + marks->size, sizeof(magic)) == 0 &&
           magic == MAGIC_2;
}

/* Refuses what XRSTOR or FXRSTOR would, and then leaves the save area alone. */
static bool read_image(struct thread *thread, guest_addr from)
{
    const struct vfpu_layout *own = thread->commons->layout;
    struct vfpu_layout layout = *own;
    union image image;
    struct marks marks;

    if (guest_read(thread->space, &marks, from + MARKS_OFFSET, sizeof(marks)))
        return false;

    bool extended = has_marks(thread, from, &marks);

    if (!extended && vfpu_layout_select(&layout, VFPU_FORM_FXSAVE, VFPU_FEATURES_LEGACY))
        return false;

    size_t size = vfpu_layout_size(&layout);

    if (from % (extended ? VFPU_IMAGE_ALIGN : 16) ||
        guest_read(thread->space, image.bytes, from, size) ||
        vfpu_image_validate(&layout, image.bytes, size))
        return false;
    if (extended &&
        vfpu_image_reset(&layout, image.bytes, size, vfpu_layout_features(own) & ~marks.features))
        return false;
    return replace_state(thread, &layout, &image);
}

bool signal_pop_frame(struct thread *thread)
{
    struct vfpu_layout whole;
    struct frame frame;

    /* The handler's `ret` has taken the return address. */
    if (guest_read(thread->space, &frame, context_sp(&thread->context) - sizeof(guest_addr),
                   offsetof(struct frame, info)) ||
        !thread_read_fpu(thread))
        return false;
    signal_set_mask(thread, frame.mask);
    context_set_registers(&thread->context, &frame.registers);
    (void)signal_set_stack(thread, &frame.stack);

    bool valid = !frame.image || read_image(thread, frame.image);

    if (!frame.image || !valid)
        replace_state(thread, NULL, NULL);
    else if (has_pkru_apart(thread->commons, &whole))
        valid = vfpu_image_set(&whole, thread->context.area, vfpu_layout_size(&whole),
                               VFPU_REG_PKRU, 0, &frame.pkru, sizeof(frame.pkru)) == 0;
    return thread_write_fpu(thread) && valid;
}
