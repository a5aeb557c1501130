/*
 * The input plays a guest: it scribbles on its memory, makes system calls, faults and returns from
 * handlers. The scheduler, the calls and the signal frames are the real ones. KVM is not there.
 */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "vcpu/kvm/ring0.h"
#include "vmm/fs/epoll.h"
#include "vmm/fs/eventfd.h"
#include "vmm/fs/open.h"
#include "vmm/fs/pipe.h"
#include "vmm/fuzz/no_kvm.h"
#include "vmm/parts.h"
#include "vmm/sys/dispatch.h"
#include "vmm/sys/syscall.h"
#include "vmm/tests/tiny_elf.h"

#define require(condition) ((condition) ? (void)0 : abort())

#define EXITS_MAX     64
#define MEMORY        (4 * MIB)
#define FILE_SIZE_MAX (16 * MIB)
#define HAS_RESTORER  0x04000000
#define NAME_SIZE     16
#define NAMES         (TINY_DATA + PAGE / 2)
#define ACTION        (NAMES - sizeof(struct action))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char names[][NAME_SIZE] = {"file",
                                        "new",
                                        "sub",
                                        "sub/new",
                                        ".",
                                        "..",
                                        "",
                                        "/",
                                        "up",
                                        "/dev/zero",
                                        "/dev/stdout",
                                        "sub/../file/",
                                        "/proc/self/exe",
                                        "/proc/self/maps",
                                        "/dev/shm/x",
                                        "/dev/shm/x/y"};

static char scratch[PATH_MAX], shared[PATH_MAX + NAME_SIZE], program[PATH_MAX + NAME_SIZE];
static uint32_t numbers[SYSCALL_NUMBERS];
static size_t number_count;

static struct {
    struct machine *machine;
    const uint8_t *next, *end;
    uint64_t exits[EXIT_REASONS], last_address;
} play;

static uint64_t take(unsigned bytes)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < bytes && play.next < play.end; i++)
        value |= (uint64_t)*play.next++ << 8 * i;
    return value;
}

/* Random words are hardly ever a descriptor, a size or an address, so most are made to be. */
static uint64_t take_value(const struct thread *thread)
{
    uint64_t kind = take(1), small = kind >> 4;

    switch (kind & 15) {
    case 0:
    case 1:
        return small;
    case 2:
        return take(1);
    case 3:
        return -take(1);
    case 4:
        return take(2);
    case 5:
        return take(4);
    case 6:
        return take(8);
    case 7:
        return small * PAGE;
    case 8:
        return UINT64_C(1) << take(1) % 64;
    case 9:
        return NAMES + small * NAME_SIZE;
    case 10:
        return TINY_CODE + small * PAGE;
    case 11:
        return play.last_address + small * PAGE;
    case 12:
        return context_sp(&thread->context) + take(1) + small * 256;
    case 13:
        return small ? FIRST_PID + small - 1 : (uint64_t)AT_FDCWD;
    default:
        return TINY_DATA + small * 64;
    }
}

static void check_space(const struct space *space, struct budget *sum)
{
    const struct region *last = NULL;

    FOR_REGIONS (region, &space->regions, 0, UINT64_MAX) {
        uint64_t size = region->flags & REGION_BACKED ? region->end - region->start : 0;

        require(region->start < region->end && region->end <= USER_TOP);
        require((region->start | region->end) % PAGE == 0);
        require(!last || (last->end <= region->start &&
                          !(region_continues(last, region) && last->flags == region->flags)));
        require(!(region->flags & REGION_READ_ONLY) || !(region->rights & PROT_WRITE));
        require(size || !region->rights || (region->flags & REGION_ON_DEMAND));
        sum->writable +=
            (region->rights & PROT_WRITE) && !(region->flags & REGION_SHARED) ? size : 0;
        sum->backed += size;
        last = region;
    }
    sum->blocks += space->paging.blocks;
}

/* Shared memory is charged as writable too, and belongs to no space. */
static void check_memory(void)
{
    const struct budget *budget = &play.machine->guests[0].life.budget;
    const struct space *space;
    struct budget sum = {0};

    LIST_FOREACH (space, &play.machine->memory.spaces, link)
        check_space(space, &sum);
    require(sum.writable <= budget->writable && sum.backed == budget->backed &&
            sum.blocks == budget->blocks);
    require(budget->limit == MEMORY && budget->writable <= MEMORY && !play.machine->memory.broken);
}

static void check_image(const void *image)
{
    const struct vfpu_layout *layout = play.machine ? &play.machine->layout : NULL;

    require(!layout || vfpu_image_validate(layout, image, vfpu_layout_size(layout)) == 0);
}

static void scribble(const struct thread *thread)
{
    while (take(1) & 1) {
        uint64_t address = take_value(thread), shape = take(1), size = 1U << (shape & 3);

        for (uint64_t i = 0; i <= (shape >> 2 & 7); i++) {
            uint64_t value = take_value(thread);

            guest_write(thread->space, address + i * size, &value, size);
        }
    }
}

static void raise_exception(const struct vcpu *vcpu, struct kvm_regs *regs)
{
    unsigned vector = (unsigned)take(1) % VECTOR_COUNT;

    vcpu->ring0->error = take(1);
    vcpu->ring0->frame =
        (struct iret_frame){.rip = regs->rip, .rflags = regs->rflags, .rsp = regs->rsp};
    vcpu->run->s.regs.sregs.cr2 = take_value(play.machine->run.sched.queues[0].current);
    play.exits[EXIT_FAULT]++;
    regs->rsp = ring0_address(vcpu->vm, &vcpu->ring0->error);
    regs->rip = RING0_BASE + vector + 1;
}

static void make_call(const struct thread *thread, struct kvm_regs *regs, uint64_t kind)
{
    __u64 *args[] = {&regs->rdi, &regs->rsi, &regs->rdx, &regs->r10, &regs->r8, &regs->r9};

    if (kind == 1) {
        regs->rax = SYS_rt_sigreturn;
        regs->rsp += sizeof(guest_addr);
    } else if (kind == 2) {
        regs->rax = SYS_rt_sigaction;
        regs->rdi = take(1) % SIGNALS;
        regs->rsi = ACTION;
        regs->rdx = 0;
        regs->r10 = sizeof(signal_set);
    } else {
        regs->rax = kind == 3 ? take(4) : numbers[take(1) % number_count];
        for (size_t i = 0; i < COUNT_OF(args); i++)
            *args[i] = take_value(thread);
    }
    regs->rcx = regs->rip;
    regs->r11 = regs->rflags;
    regs->rip = RING0_BASE + STUB_CALL + 1;
    play.exits[EXIT_SYSCALL]++;
}

static bool play_guest(void)
{
    if (!play.machine)
        return false;

    const struct run_queue *queue = play.machine->run.sched.queues;
    struct kvm_regs *regs = &queue->vcpu->run->s.regs.regs;
    uint64_t kind = take(1) % 16;

    require(is_canonical(regs->rip) && !(regs->rflags & ~(RFLAGS_USER | RFLAGS_ALWAYS)));
    check_memory();
    if (regs->rax >= TINY_CODE && regs->rax % PAGE == 0)
        play.last_address = regs->rax;
    scribble(queue->current);
    if (kind == 0)
        raise_exception(queue->vcpu, regs);
    else
        make_call(queue->current, regs, kind);
    queue->vcpu->run->exit_reason = KVM_EXIT_HLT;
    if (play.next == play.end || play.exits[EXIT_SYSCALL] + play.exits[EXIT_FAULT] == EXITS_MAX)
        machine_stop(play.machine, CUT_SIGNAL);
    return true;
}

/* Where the monitor would sleep, the run ends. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    (void)fds, (void)count, (void)timeout, (void)mask;
    machine_stop(play.machine, CUT_SIGNAL);
    return 0;
}

static void take_output(void *arg, size_t guest, int stream, const void *bytes, size_t size)
{
    (void)arg;
    require(guest == 0 && (stream == 1 || stream == 2) && bytes && size && size <= LINE_SIZE_MAX);
}

static int unlock_entry(const char *path, const struct stat *st, int kind, struct FTW *where)
{
    (void)kind, (void)where;
    return S_ISDIR(st->st_mode) ? chmod(path, 0700) : 0;
}

static int remove_entry(const char *path, const struct stat *st, int kind, struct FTW *where)
{
    (void)st, (void)kind, (void)where;
    return remove(path);
}

/* A guest may have locked its folders, and each try opens one more level. */
static void remove_tree(const char *path)
{
    for (int tries = 0; nftw(path, remove_entry, 16, FTW_PHYS | FTW_DEPTH); tries++)
        require(tries < EXITS_MAX && nftw(path, unlock_entry, 16, FTW_PHYS) == 0);
}

static void remove_scratch(void)
{
    remove_tree(scratch);
}

static void write_file(int folder, const char *name, const void *bytes, size_t size)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0700);

    require(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && close(fd) == 0);
}

static void set_up(void)
{
    const struct action action = {TINY_CODE, HAS_RESTORER | SA_ONSTACK, TINY_CODE, 0};
    static struct tiny_elf elf;

    for (uint32_t number = 0; number < SYSCALL_NUMBERS; number++)
        if (syscall_is_known(number))
            numbers[number_count++] = number;
    snprintf(scratch, sizeof(scratch), "%s/fpuvm-fuzz-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    require(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    snprintf(shared, sizeof(shared), "%s/shared", scratch);
    snprintf(program, sizeof(program), "%s/program", scratch);
    tiny_elf_init(&elf, "\x0f\x05", 2);
    memcpy(elf.data + (NAMES - TINY_DATA), names, sizeof(names));
    memcpy(elf.data + (ACTION - TINY_DATA), &action, sizeof(action));
    write_file(AT_FDCWD, program, &elf, sizeof(elf));
    /* A guest can ask for gigabytes to be written. */
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){FILE_SIZE_MAX, FILE_SIZE_MAX}) == 0);
    signal(SIGXFSZ, SIG_IGN);
}

static void fill_shared(void)
{
    static const char contents[PAGE + 100] = "text\n";

    require(mkdir(shared, 0700) == 0);

    int folder = openat(AT_FDCWD, shared, O_PATH);

    write_file(folder, "file", contents, sizeof(contents));
    require(mkdirat(folder, "sub", 0700) == 0 && symlinkat("../program", folder, "up") == 0);
    close(folder);
}

/* Chance would seldom make these, so the guest starts with one of each, as small numbers. */
static void open_files(struct process *process)
{
    int ends[2];

    require((process->files.cwd = strdup(shared)));
    require(open_path(process, shared, "file", O_RDWR, 0) >= 0 &&
            open_path(process, shared, "file", O_RDONLY, 0) >= 0 &&
            open_nameless(process, "", false) >= 0 && epoll_open(process, false) >= 0 &&
            eventfd_open(process, 0, 0) >= 0 && pipe_open(process, 0, 0, ends) == 0 &&
            pipe_open(process, SOCK_STREAM, 0, ends) == 0 &&
            pipe_open(process, SOCK_SEQPACKET, 0, ends) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *const argv[] = {program, NULL}, *const *const guests[] = {argv};
    const struct shared_dir dir = {shared, true};
    const struct machine_config config = {.guests = guests,
                                          .guest_count = 1,
                                          .env = argv + 1,
                                          .dirs = &dir,
                                          .dir_count = 1,
                                          .features = FEATURES_HOST,
                                          .vcpus = 1,
                                          .memory = MEMORY};
    struct run_config run = {.input_fd = -1, .output = take_output};
    struct failure failure;
    struct stat st;

    if (!number_count)
        set_up();
    fill_shared();
    memset(&play, 0, sizeof(play));
    play.next = data;
    play.end = data + size;
    require(vfpu_policy_parse(&run.policy, "eager", NULL) == 0);
    require((play.machine = machine_create(&config, &failure)));
    open_files(TAILQ_FIRST(&play.machine->guests[0].life.processes));

    const struct run_result *result = machine_result(play.machine);

    require(machine_run(play.machine, &run, &failure) || result->cut == CUT_DEADLOCK);
    check_memory();
    require(memcmp(result->counts.exits, play.exits, sizeof(play.exits)) == 0);
    require(!play.machine->run.sched.live_threads && LIST_EMPTY(&play.machine->memory.spaces) &&
            !play.machine->guests[0].life.budget.writable);
    require(LIST_EMPTY(&play.machine->dirs.locked_files));
    machine_destroy(play.machine);
    /* It lies outside the shared folder, behind the link. */
    require(stat(program, &st) == 0 && st.st_size == sizeof(struct tiny_elf) &&
            (st.st_mode & 0777) == 0700);
    remove_tree(shared);
    return 0;
}
