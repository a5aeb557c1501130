/* Building a machine, and taking it down. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vcpu/library.h"
#include "vmm/task/guest.h"

/* Windows share this much of the monitor's own address space. */
#define ALL_WINDOWS (32 * TIB)
#define WINDOW_MIN  (256 * MIB)

/* Not blocking, so that a FIFO is refused and not waited for. */
#define OPEN_PROGRAM (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

/* As mpirun does: a name with no slash is looked for in PATH, and then in the current folder. */
static int open_program(const char *name)
{
    const char *folders = strchr(name, '/') || !*name ? NULL : getenv("PATH");
    char path[PATH_MAX];
    struct stat st;

    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");

        if (length && snprintf(path, sizeof(path), "%.*s/%s", length, folders, name) < PATH_MAX &&
            stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
            return open(path, OPEN_PROGRAM);
        folders += length + (folders[length] == ':');
    }
    return open(name, OPEN_PROGRAM);
}

static struct program *find_program(struct machine *machine, const char *name,
                                    struct failure *failure)
{
    int fd = open_program(name);
    struct stat st;

    if (fd < 0 || fstat(fd, &st)) {
        failure_set(failure,
                    errno == ENOENT || errno == ENOTDIR ? FAILURE_NOT_FOUND : FAILURE_NOT_RUNNABLE,
                    "%s: %m", name);
        if (fd >= 0)
            close(fd);
        return NULL;
    }
    for (size_t i = 0; i < machine->program_count; i++) {
        struct program *program = &machine->programs[i];

        if (program->stat.st_dev == st.st_dev && program->stat.st_ino == st.st_ino) {
            close(fd);
            return program;
        }
    }

    struct program *program = &machine->programs[machine->program_count++];

    if (!program_load(program, fd, name, failure))
        return NULL;
    if (!(st.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))) {
        failure_set(failure, FAILURE_NOT_RUNNABLE, "%s: is not marked as executable; use chmod +x",
                    name);
        return NULL;
    }
    return program;
}

static bool load_programs(struct machine *machine, struct failure *failure)
{
    for (size_t i = 0; i < machine->config.guest_count; i++) {
        struct guest *guest = &machine->guests[i];
        char *const *const *argv = &machine->config.guests[i];

        guest->machine = machine;
        guest->index = i;
        guest->result = &machine->result.guests[i];
        guest->program = i > 0 && argv[0] == argv[-1] ? guest[-1].program
                                                      : find_program(machine, argv[0][0], failure);
        if (!guest->program)
            return false;
    }
    return true;
}

static bool create_vm(struct machine *machine, struct failure *failure)
{
    const struct machine_config *config = &machine->config;

    if (!host_open(&machine->host, config->features, failure) ||
        !library_ok(vfpu_layout_host(&machine->layout), "lay out", failure) ||
        !library_ok(vfpu_layout_select(&machine->layout, VFPU_FORM_STANDARD, machine->host.xcr0),
                    "lay out", failure))
        return false;
    /* A gate that was asked for by name is proven even if nothing needs it. */
    if ((config->needs_gate || config->gate != GATE_AUTO) &&
        !gate_choose(&machine->host, config->gate, &machine->gate, failure))
        return false;
    if (!vm_create(&machine->vm, &machine->host, config->vcpus, failure))
        return false;
    for (unsigned i = 0; i < config->vcpus; i++) {
        machine->workers[i].machine = machine;
        if (!vcpu_create(&machine->workers[i].vcpu, &machine->vm, i, failure))
            return false;
    }
    if (machine->workers[0].vcpu.stats_fd >= 0 &&
        (machine->vm_stats_fd = ioctl(machine->vm.fd, KVM_GET_STATS_FD, 0)) < 0)
        return fail(failure, "KVM_GET_STATS_FD failed: %m");
    return true;
}

static bool patch_programs(struct machine *machine, struct failure *failure)
{
    if (machine->gate.kind != GATE_PATCH || !machine->config.needs_gate)
        return true;
    for (size_t i = 0; i < machine->program_count; i++) {
        struct program *program = &machine->programs[i];

        if (!program_scan(program))
            return fail_memory(failure);
        machine->scans++;
        if (!program->scan.doubt[0] &&
            !patch_create(&program->patch, &machine->vm, &program->code, &program->scan))
            return fail(failure, "no room for patched code: %m");
    }
    return true;
}

static bool can_reserve(uint64_t size)
{
    void *room = reserve_chunks(size);

    return room && munmap(room, size) == 0;
}

/* As large as there is room for: reservations cost nothing, and some programs make vast ones. */
static uint64_t choose_window(size_t guests)
{
    uint64_t size = SPACE_SIZE_MAX;

    while (size > WINDOW_MIN &&
           (size * guests > ALL_WINDOWS || !can_reserve((size + 2 * CHUNK) * guests)))
        size /= 2;
    return size;
}

static bool create_memories(struct machine *machine, struct failure *failure)
{
    uint64_t window = choose_window(machine->config.guest_count);

    for (size_t i = 0; i < machine->config.guest_count; i++)
        if (!memory_create(&machine->guests[i].memory, &machine->vm, window, machine->config.memory,
                           machine->guests[i].program, machine->result.copied))
            return fail(failure, "no room for the address space of guest %zu: %m", i + 1);
    return true;
}

static bool allocate(struct machine *machine, struct failure *failure)
{
    size_t count = machine->config.guest_count;
    size_t workers_size = machine->config.vcpus * sizeof(*machine->workers);

    machine->workers = aligned_alloc(_Alignof(struct worker), workers_size);
    if (machine->workers)
        memset(machine->workers, 0, workers_size);
    machine->programs = calloc(count, sizeof(*machine->programs));
    machine->guests = calloc(count, sizeof(*machine->guests));
    machine->result.guests = calloc(count, sizeof(*machine->result.guests));
    machine->result.guest_count = count;
    return (machine->workers && machine->programs && machine->guests && machine->result.guests) ||
           fail_memory(failure);
}

struct machine *machine_create(const struct machine_config *config, struct failure *failure)
{
    struct machine *machine = calloc(1, sizeof(*machine));

    if (!machine) {
        failure_set(failure, FAILURE_MONITOR, "out of memory");
        return NULL;
    }
    machine->config = *config;
    machine->host.fd = machine->vm_stats_fd = -1;
    machine->gate.kind = GATE_NONE;
    pthread_mutex_init(&machine->lock, NULL);
    if (allocate(machine, failure) &&
        dirs_open(&machine->dirs, config->dirs, config->dir_count, failure) &&
        load_programs(machine, failure) && create_vm(machine, failure) &&
        patch_programs(machine, failure) && create_memories(machine, failure) &&
        machine_reset(machine, failure))
        return machine;
    machine_destroy(machine);
    return NULL;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    /* The VM goes first: KVM would otherwise follow every page that is unmapped. */
    for (unsigned i = 0; machine->workers && i < machine->config.vcpus; i++)
        vcpu_destroy(&machine->workers[i].vcpu);
    if (machine->vm_stats_fd >= 0)
        close(machine->vm_stats_fd);
    vm_destroy(&machine->vm);
    for (size_t i = 0;
         machine->guests && i < machine->config.guest_count && machine->guests[i].machine; i++) {
        guest_clean_up(&machine->guests[i]);
        memory_destroy(&machine->guests[i].memory);
        free(machine->guests[i].result->fault);
    }
    for (size_t i = 0; i < machine->program_count; i++)
        program_destroy(&machine->programs[i]);
    dirs_close(&machine->dirs);
    host_close(&machine->host);
    pthread_mutex_destroy(&machine->lock);
    free(machine->workers);
    free(machine->programs);
    free(machine->guests);
    free(machine->result.guests);
    free(machine);
}
