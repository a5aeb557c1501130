/* SPDX-License-Identifier: MIT */
/*
 * A Multiboot kernel on libvfpu-core.a. Under each policy in turn, a timer preempts tasks that keep
 * values in the registers and check them, and borrows the FPU from whatever it interrupts.
 *
 * It is compiled with -mgeneral-regs-only, so the only FPU instructions are those written here.
 */
#include <vfpu/borrow.h>
#include <vfpu/native.h>

#include "pc.h"

#define TICKS_PER_POLICY 200
#define AREA_SIZE        16384
#define STACK_SIZE       16384
#define SPINS            2000

struct task {
    struct vfpu_context fpu;
    _Alignas(64) uint8_t area[AREA_SIZE];
    _Alignas(16) uint8_t stack[STACK_SIZE];
    struct frame *frame;
    volatile uint64_t rounds;
};

static void user(void), integer(void), borrower(void), operating_system(void);
static void (*const programs[])(void) = {user, integer, user, borrower, operating_system};

#define TASKS (sizeof(programs) / sizeof(programs[0]))

static struct task tasks[TASKS], *current; /* NULL in kernel_main() */
static struct frame *main_frame;
static struct vfpu_native_config config;
static struct vfpu_native native;
static struct vfpu_cpu cpu;
static volatile bool finished;
static volatile uint64_t ticks, borrows, refusals, injections;

static void check(int error)
{
    if (error)
        stop(vfpu_strerror(error));
}

static void spin(void)
{
    for (volatile unsigned i = 0; i < SPINS; i++)
        continue;
}

static void put(uint64_t value)
{
    uint32_t mxcsr = VFPU_MXCSR_INITIAL | (uint32_t)(value & 3) << 13;

    __asm__ volatile("movq %0, %%xmm0; ldmxcsr %1; fninit; fildq %2"
                     :
                     : "r"(value), "m"(mxcsr), "m"(value));
}

static void expect(uint64_t value)
{
    uint64_t sse, x87;
    uint32_t mxcsr;

    __asm__ volatile("movq %%xmm0, %0; stmxcsr %1; fistpq %2" : "=r"(sse), "=m"(mxcsr), "=m"(x87));
    if (sse != value || x87 != value || mxcsr != (VFPU_MXCSR_INITIAL | (uint32_t)(value & 3) << 13))
        stop("a task saw a value that is not its own");
}

/* No other task has the same. */
static uint64_t next_value(void)
{
    return (uint64_t)(current - tasks) << 48 | ++current->rounds;
}

static void user(void)
{
    for (;;) {
        uint64_t value = next_value();

        put(value);
        spin();
        expect(value);
    }
}

/* PKRU needs no FPU, so no trap would bring it back. */
static void integer(void)
{
    for (;;) {
        uint32_t value = (uint32_t)next_value() << 2, pkru = value;

        if (config.features & VFPU_FEATURE_PKRU)
            __asm__ volatile("wrpkru" : : "a"(value), "c"(0), "d"(0));
        spin();
        if (config.features & VFPU_FEATURE_PKRU)
            __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "edx");
        if (pkru != value)
            stop("a task saw another's PKRU");
    }
}

/* What the return from a system call would do. */
static void leave_kernel(void)
{
    interrupts_off();
    check(vfpu_cpu_enter(&cpu));
    interrupts_on();
}

/* As in a system call that copies memory with interrupts on. */
static void borrower(void)
{
    _Alignas(64) uint8_t area[VFPU_BORROW_AREA_SIZE];
    struct vfpu_borrow borrow;

    for (;;) {
        uint64_t own = next_value(), lent = next_value();

        put(own);
        check(vfpu_borrow_begin(&cpu, &borrow, area));
        put(lent);
        spin();
        expect(lent);
        check(vfpu_borrow_end(&cpu, &borrow));
        leave_kernel();
        expect(own);
    }
}

/* A hypervisor's guest. It hides its AVX state behind its own XCR0, and sets its own CR0.TS. */
static void operating_system(void)
{
    for (bool avx = config.features & VFPU_FEATURE_AVX;;) {
        uint64_t value = next_value(), upper = value, injected = injections;

        if (avx) {
            __asm__ volatile("vmovq %0, %%xmm1; vinsertf128 $1, %%xmm1, %%ymm1, %%ymm1"
                             :
                             : "r"(value));
            check(vfpu_context_set_xcr0(&cpu, &current->fpu, VFPU_FEATURES_LEGACY));
        }
        put(value);
        check(vfpu_context_set_ts(&cpu, &current->fpu, true));
        leave_kernel();
        spin();
        expect(value);
        if (avx) {
            check(vfpu_context_set_xcr0(&cpu, &current->fpu,
                                        VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX));
            leave_kernel();
            __asm__ volatile("vextractf128 $1, %%ymm1, %%xmm1; vmovq %%xmm1, %0" : "=r"(upper));
        }
        if (upper != value || injections != injected + 1)
            stop("a guest lost its hidden state or its own trap");
    }
}

struct frame *on_nm(struct frame *frame)
{
    int result = vfpu_cpu_trap(&cpu);

    /* A hypervisor would inject this one. The guest's handler would then run CLTS. */
    if (result == VFPU_TRAP_INJECT) {
        injections++;
        check(vfpu_context_set_ts(&cpu, &current->fpu, false));
        result = vfpu_cpu_enter(&cpu);
    }
    check(result);
    return frame;
}

/* Stands for a copy or a checksum. If the borrow is refused, a real one would use integers. */
static void use_fpu_in_interrupt(bool light)
{
    struct vfpu_borrow borrow;

    if (light ? vfpu_borrow_light(&cpu, &borrow, 1 << 0) : vfpu_borrow_begin(&cpu, &borrow, NULL)) {
        refusals++;
        return;
    }
    if (light)
        __asm__ volatile("pcmpeqd %xmm0, %xmm0");
    else
        put(~ticks);
    check(vfpu_borrow_end(&cpu, &borrow));
    borrows++;
}

static struct task *next_task(void)
{
    finished = ticks >= TICKS_PER_POLICY;
    for (unsigned i = 0; i < TASKS; i++)
        finished &= tasks[i].rounds > 2;
    return finished ? NULL : &tasks[current ? (size_t)(current - tasks + 1) % TASKS : 0];
}

struct frame *on_timer(struct frame *frame)
{
    pc_acknowledge_timer();
    if (finished)
        return frame;
    if (++ticks % 7 < 2)
        use_fpu_in_interrupt(ticks % 7);

    /* VFPU_EBUSY says that this interrupted a call to the library: let that go on. */
    struct task *next = next_task();
    int error = vfpu_cpu_exit(&cpu);

    if (error == VFPU_EBUSY ||
        (error = vfpu_cpu_switch(&cpu, next ? &next->fpu : NULL)) == VFPU_EBUSY) {
        finished = false;
        return frame;
    }
    check(error);
    *(current ? &current->frame : &main_frame) = frame;
    current = next;
    return next ? next->frame : main_frame;
}

static void create(struct task *task, void (*program)(void))
{
    check(vfpu_native_area_init(&native, task->area, sizeof(task->area)));
    vfpu_context_init(&task->fpu, task->area, 0);
    task->rounds = 0;
    task->frame = (struct frame *)task->stack;
    task->frame->rip = (uintptr_t)program;
    task->frame->cs = KERNEL_CS;
    task->frame->rflags = RFLAGS_IF;
    task->frame->rsp = (uintptr_t)(task->stack + STACK_SIZE - 8);
}

static void run_policy(const char *name)
{
    struct vfpu_policy policy;
    struct vfpu_backend backend;
    struct vfpu_stats stats;

    check(vfpu_policy_parse(&policy, name, NULL));
    check(vfpu_native_init(&native, &config, &backend));
    check(vfpu_cpu_init(&cpu, &policy, &backend, &native));
    for (unsigned i = 0; i < TASKS; i++)
        create(&tasks[i], programs[i]);
    ticks = borrows = refusals = injections = 0;
    for (finished = false; !finished;)
        __asm__ volatile("sti; hlt; cli" : : : "memory");
    for (unsigned i = 0; i < TASKS; i++)
        check(vfpu_context_end(&cpu, &tasks[i].fpu));
    check(vfpu_cpu_flush(&cpu));

    vfpu_cpu_stats(&cpu, &stats);
    print(name);
    print(": ");
    print_count(stats.slices, " slices, ");
    print_count(stats.traps, " traps, ");
    print_count(injections, " injected, ");
    print_count(borrows, " borrows in the timer, ");
    print_count(refusals, " refused\n");
}

void kernel_main(void)
{
    static const char *const methods[] = {"fxsave", "xsave", "xsaveopt", "xsavec", "xsaves"};

    pc_init();
    vfpu_native_probe(&config);
    print(methods[config.method]);
    print(config.flags & VFPU_NATIVE_SCRUB ? ", with the x87 pointer scrub\n" : "\n");
    for (unsigned i = 0; vfpu_policy_name(i); i++)
        run_policy(vfpu_policy_name(i));
    stop(NULL);
}
