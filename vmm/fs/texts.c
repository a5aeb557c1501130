#include "vmm/fs/texts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "vmm/task/guest.h"

#define NAME_COLUMN  72
#define LATER_FIELDS 28 /* of /proc/self/stat, after the resident size */

static const char *name_of(const struct space *space, const struct region *region)
{
    const struct landmarks *marks = &space->landmarks;

    if (region->source)
        return region->source->path ? region->source->path : "/dev/zero (deleted)";
    if (region->start < marks->brk && region->end > marks->brk_start)
        return "[heap]";
    return region->start < STACK_TOP && region->end >= STACK_TOP ? "[stack]" : "";
}

static void print_region(FILE *out, const struct space *space, const struct region *region)
{
    static const struct stat none;
    const struct stat *st = region->source ? &region->source->stat : &none;
    const char *name = name_of(space, region);
    int width =
        fprintf(out, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %02x:%02x %ju ",
                region->start, region->end, region->rights & PROT_READ ? 'r' : '-',
                region->rights & PROT_WRITE ? 'w' : '-', region->rights & PROT_EXEC ? 'x' : '-',
                region->flags & REGION_SHARED ? 's' : 'p', region->source ? region->offset : 0,
                major(st->st_dev), minor(st->st_dev), (uintmax_t)st->st_ino);

    fprintf(out, "%*s%s\n", *name && width <= NAME_COLUMN ? NAME_COLUMN + 1 - width : 0, "", name);
}

static void print_space(FILE *out, const struct space *space)
{
    const struct region *end = regions_end(&space->regions);

    for (const struct region *next = space->regions.items; next < end;) {
        struct region whole = *next;

        for (next++; next < end && region_continues(next - 1, next); next++)
            whole.end = next->end;
        print_region(out, space, &whole);
    }
}

/* After an exec, the threads that are exiting are still in the old space. The reader is not. */
static const struct thread *first_thread(const struct process *process)
{
    const struct thread *thread = TAILQ_FIRST(&process->threads);

    while (thread->exiting && TAILQ_NEXT(thread, sibling))
        thread = TAILQ_NEXT(thread, sibling);
    return thread;
}

void text_of_maps(FILE *out, const struct process *process)
{
    print_space(out, first_thread(process)->space);
}

/* The fields are those of proc(5). What the monitor does not count is 0. */
void text_of_stat(FILE *out, const struct process *process)
{
    const struct thread *thread = first_thread(process);
    uint64_t mapped = 0, charged = 0;

    FOR_REGIONS (region, &thread->space->regions, 0, USER_TOP) {
        mapped += region->end - region->start;
        if ((region->flags & REGION_BACKED) && (region->rights & PROT_WRITE))
            charged += region->end - region->start;
    }
    fprintf(out, "%d (%s) R %d %d %d 0 -1 0 0 0 0 0 ", process->pid, thread->name,
            process->parent ? process->parent->pid : INIT_PID, process->group, process->session);
    fprintf(out, "%" PRIu64 " 0 %" PRIu64 " 0 20 0 %zu 0 0 %" PRIu64 " %" PRIu64,
            cpu_time_of_process(process) / CPU_TICK, process->children_cpu_ns / CPU_TICK,
            process->thread_count, mapped, charged / PAGE);
    for (int field = 0; field < LATER_FIELDS; field++)
        fputs(" 0", out);
    fputc('\n', out);
}

void text_of_cpus(FILE *out, const struct process *process)
{
    unsigned last = process->commons->config->vcpus - 1;

    fprintf(out, last ? "0-%u\n" : "%u\n", last);
}

int played_text_open(struct process *process, text_printer *print, struct file *file)
{
    char *text = NULL;
    size_t size = 0;
    struct node *node;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return -ENOMEM;
    print(out, process);

    int error = ferror(out) | fclose(out) || !text
                    ? -ENOMEM
                    : scratch_create(process->guest, NULL, S_IFREG | 0444, &node);

    if (!error) {
        *file = scratch_open(node, O_RDONLY);
        if ((error = scratch_fill(process->guest, node, text, size)))
            file_release(process->guest, file);
    }
    free(text);
    return error;
}
