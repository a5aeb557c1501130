/* SPDX-License-Identifier: MIT */
/*
 * A Multiboot kernel on libvfpu-core.a, for one or two processors. Under each policy in turn, a
 * timer preempts the tasks of tasks.c, and borrows the FPU from whatever it interrupts. Every call
 * to the library is in this file, and is made with interrupts off, so that the caller stays on its
 * processor.
 */
#include "kernel.h"

#define TASKS            (PROGRAMS + 1) /* room for a child */
#define TICKS_PER_POLICY 200

static struct processor {
    struct vfpu_native native; /* first, so that a back end's `arg` is the processor */
    struct vfpu_cpu fpu;
    struct vfpu_borrow borrow; /* for its interrupts, which do not nest */
    struct task *current;      /* NULL when idle */
    struct frame *idle_frame;
    bool holds_queue;
    uint64_t ticks, borrows, refusals, forks, execs, injections;
} processors[PROCESSORS_MAX];

struct vfpu_native_config config;

static struct task tasks[TASKS];
static _Alignas(64) uint8_t initial_area[AREA_SIZE];
static unsigned processor_count;
static bool queue_lock; /* guards the tasks' states and the next two */
static uint32_t dice;
static volatile bool running;

static void check(int error)
{
    if (error)
        stop(vfpu_strerror(error));
}

static struct processor *here(void)
{
    return &processors[pc_processor()];
}

static void lock_queue(void)
{
    while (__atomic_exchange_n(&queue_lock, true, __ATOMIC_ACQUIRE))
        pause();
}

static void unlock_queue(void)
{
    __atomic_store_n(&queue_lock, false, __ATOMIC_RELEASE);
}

static struct vfpu_cpu *enter_kernel(void)
{
    interrupts_off();
    return &here()->fpu;
}

static void leave_kernel(void)
{
    check(vfpu_cpu_enter(&here()->fpu));
    interrupts_on();
}

static void make_runnable(struct task *task, program *start, uint64_t argument)
{
    uint8_t *top = task->stack + STACK_SIZE;

    task->frame = (struct frame *)top - 1;
    task->frame->rdi = (uintptr_t)task;
    task->frame->rsi = argument;
    task->frame->rip = (uintptr_t)start;
    task->frame->cs = KERNEL_CS;
    task->frame->rflags = RFLAGS_IF;
    task->frame->rsp = (uintptr_t)(top - 8);
    task->frame->ss = 0;
    task->rounds = 0;
    lock_queue();
    task->state = RUNNABLE;
    unlock_queue();
}

bool sys_fork(struct task *self, program *start, uint64_t argument)
{
    struct vfpu_cpu *cpu = enter_kernel();
    struct task *child = NULL;

    lock_queue();
    for (size_t i = 0; !child && i < TASKS; i++)
        if (tasks[i].state == FREE)
            (child = &tasks[i])->state = NEW;
    unlock_queue();
    if (child) {
        /* This can wait for another processor, so it is outside the lock. */
        vfpu_context_init(&child->fpu, child->area, 0);
        check(vfpu_context_clone(cpu, &child->fpu, &self->fpu,
                                 vfpu_native_area_size(&here()->native)));
        make_runnable(child, start, argument);
        here()->forks++;
    }
    leave_kernel();
    return child;
}

void sys_exec(struct task *self)
{
    struct vfpu_cpu *cpu = enter_kernel();

    check(vfpu_context_reset(cpu, &self->fpu, initial_area, vfpu_native_area_size(&here()->native),
                             0));
    here()->execs++;
    leave_kernel();
}

void sys_exit(struct task *self)
{
    check(vfpu_context_end(enter_kernel(), &self->fpu));
    lock_queue();
    self->state = EXITING;
    unlock_queue();
    for (;;)
        wait_for_interrupt();
}

void sys_borrow(struct task *self)
{
    check(vfpu_borrow_begin(enter_kernel(), &self->borrow, self->borrow_area));
    interrupts_on();
}

void sys_give_back(struct task *self)
{
    check(vfpu_borrow_end(enter_kernel(), &self->borrow));
    leave_kernel();
}

void sys_set_ts(struct task *self)
{
    check(vfpu_context_set_ts(enter_kernel(), &self->fpu, true));
    leave_kernel();
}

void sys_set_xcr0(struct task *self, uint64_t xcr0)
{
    check(vfpu_context_set_xcr0(enter_kernel(), &self->fpu, xcr0));
    leave_kernel();
}

struct frame *on_nm(struct frame *frame)
{
    struct processor *self = here();
    int result = vfpu_cpu_trap(&self->fpu);

    /* A hypervisor would inject this one. The guest's handler would then run CLTS. */
    if (result == VFPU_TRAP_INJECT) {
        self->current->injections++, self->injections++;
        result = vfpu_context_set_ts(&self->fpu, &self->current->fpu, false);
    }
    check(result);
    return frame;
}

static void kick(void *arg)
{
    pc_interrupt((unsigned)((struct processor *)arg - processors), VECTOR_KICK);
}

static void relax(void *arg)
{
    (void)arg;
    pause();
}

struct frame *on_kick(struct frame *frame)
{
    pc_acknowledge(VECTOR_KICK);
    check(vfpu_cpu_poll(&here()->fpu));
    return frame;
}

/* Stands for a copy or a checksum. If the borrow is refused, a real one would use integers. */
static void use_fpu_in_interrupt(struct processor *self, bool light)
{
    if (light ? vfpu_borrow_light(&self->fpu, &self->borrow, 1 << 0)
              : vfpu_borrow_begin(&self->fpu, &self->borrow, NULL)) {
        self->refusals++;
        return;
    }
    __asm__ volatile("pcmpeqd %xmm0, %xmm0");
    if (!light)
        __asm__ volatile("fldpi; pcmpeqd %xmm1, %xmm1");
    check(vfpu_borrow_end(&self->fpu, &self->borrow));
    self->borrows++;
}

static bool has_run_enough(void)
{
    uint64_t execs = 0;

    for (size_t i = 0; i < PROGRAMS; i++)
        if (tasks[i].rounds < 3)
            return false;
    for (unsigned i = 0; i < processor_count; i++) {
        if (processors[i].ticks < TICKS_PER_POLICY)
            return false;
        execs += processors[i].execs;
    }
    return execs >= 3;
}

/* At random, so that tasks often move while their state is live. */
static struct task *pick(void)
{
    running = running && !has_run_enough();
    dice = dice * 1664525 + 1013904223;
    for (size_t i = 0; running && i < TASKS; i++)
        if (tasks[((dice >> 16) + i) % TASKS].state == RUNNABLE)
            return &tasks[((dice >> 16) + i) % TASKS];
    return NULL;
}

/* The queue's lock is held from here until after_interrupt(), on the next task's stack. */
struct frame *on_timer(struct frame *frame)
{
    struct processor *self = here();
    struct task *last = self->current;

    pc_acknowledge(VECTOR_TIMER);
    if (!running && !last)
        return frame;
    if (++self->ticks % 7 < 2)
        use_fpu_in_interrupt(self, self->ticks % 7);
    check(vfpu_cpu_exit(&self->fpu));

    lock_queue();
    self->holds_queue = true;
    /* The first half of the switch never waits. After it, `last` may run elsewhere. */
    check(vfpu_cpu_switch(&self->fpu, NULL));
    if ((self->current = pick()))
        self->current->state = RUNNING;
    *(last ? &last->frame : &self->idle_frame) = frame;
    if (last)
        last->state = last->state == EXITING ? FREE : RUNNABLE;
    return self->current ? self->current->frame : self->idle_frame;
}

void after_interrupt(void)
{
    struct processor *self = here();

    if (self->holds_queue) {
        self->holds_queue = false;
        unlock_queue();
    }
    /* The second half, which can wait. If there was no switch, this is vfpu_cpu_enter(). */
    if (self->current && self->current->state != EXITING)
        check(vfpu_cpu_switch(&self->fpu, &self->current->fpu));
}

/* Until every processor is here. Interrupts are on meanwhile, for the sake of kicks. */
static void meet(void)
{
    static unsigned arrivals;
    unsigned round = __atomic_fetch_add(&arrivals, 1, __ATOMIC_ACQ_REL) / processor_count;

    interrupts_on();
    while (__atomic_load_n(&arrivals, __ATOMIC_ACQUIRE) / processor_count == round)
        pause();
    interrupts_off();
}

static void set_up_processor(struct processor *self, const char *policy_name)
{
    struct vfpu_policy policy;
    struct vfpu_backend backend;

    check(vfpu_policy_parse(&policy, policy_name, NULL));
    check(vfpu_native_init(&self->native, &config, &backend));
    backend.kick = kick;
    backend.relax = relax;
    check(vfpu_cpu_init(&self->fpu, &policy, &backend, &self->native));
    self->ticks = self->borrows = self->refusals = 0;
    self->forks = self->execs = self->injections = 0;
}

static void create_tasks(const struct vfpu_native *native)
{
    check(vfpu_native_area_init(native, initial_area, AREA_SIZE));
    for (size_t i = 0; i < PROGRAMS; i++) {
        check(vfpu_native_area_init(native, tasks[i].area, AREA_SIZE));
        vfpu_context_init(&tasks[i].fpu, tasks[i].area, 0);
        make_runnable(&tasks[i], programs[i], 0);
    }
}

static void end_tasks(void)
{
    for (size_t i = 0; i < TASKS; i++) {
        if (tasks[i].state != FREE)
            check(vfpu_context_end(NULL, &tasks[i].fpu));
        if (*(uint64_t *)tasks[i].stack)
            stop("a stack overflowed");
        tasks[i].state = FREE;
    }
}

static void report(const char *policy_name, const struct processor *processor)
{
    struct vfpu_stats stats;

    vfpu_cpu_stats(&processor->fpu, &stats);
    print(processor == processors ? policy_name : "  on the second");
    print(": ");
    print_count(stats.slices, " slices, ");
    print_count(stats.traps, " traps, ");
    print_count(processor->injections, " injected, ");
    print_count(stats.remote_flushes, " remote flushes, ");
    print_count(processor->forks, " forks, ");
    print_count(processor->execs, " execs, ");
    print_count(processor->borrows, " borrows in the timer, ");
    print_count(processor->refusals, " refused\n");
}

static void run_policy(struct processor *self, const char *name)
{
    bool first = self == processors;

    set_up_processor(self, name);
    meet();
    if (first) {
        create_tasks(&self->native);
        running = true;
        while (running)
            wait_for_interrupt();
    }
    meet(); /* the second processor has been idling in this one */
    meet();
    check(vfpu_cpu_flush(&self->fpu));
    meet();
    if (first) {
        end_tasks();
        for (unsigned i = 0; i < processor_count; i++)
            report(name, &processors[i]);
    }
    meet();
}

void kernel_main(void)
{
    static const char *const methods[] = {"fxsave", "xsave", "xsaveopt", "xsavec", "xsaves"};

    pc_init();
    if (here() == processors) {
        vfpu_native_probe(&config);
        print(methods[config.method]);
        print(config.flags & VFPU_NATIVE_SCRUB ? ", with the x87 pointer scrub\n" : "\n");
    }
    processor_count = pc_start();
    for (unsigned i = 0; vfpu_policy_name(i); i++)
        run_policy(here(), vfpu_policy_name(i));
    while (here() != processors)
        wait_for_interrupt();
    stop(NULL);
}
