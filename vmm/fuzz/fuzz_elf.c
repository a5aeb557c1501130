/*
 * Any bytes as a program, and as every interpreter that it names: a refusal says why, and what is
 * accepted is fit to be mapped. Its first page of code is examined, which reads its unwind tables.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/load/program.h"
#include "vmm/load/symbols.h"

#define require(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int open_again(void *fd, const char *path, char real[PATH_MAX])
{
    require(path[0] && snprintf(real, PATH_MAX, "%s", path) < PATH_MAX);
    return dup(*(int *)fd);
}

static void examine(int fd, uint64_t offset)
{
    struct evidence *evidence = evidence_create(fd);
    struct code_page page;
    struct symbol symbol;

    require(evidence && evidence_examine(evidence, round_down(offset, PAGE), &page) >= 0);
    evidence_destroy(evidence);
    require(!symbol_at(fd, offset, &symbol) || symbol.name[0]);
}

static void check_segments(const struct elf *elf, size_t size)
{
    uint64_t last_end = elf->position_independent ? 0 : PAGE;

    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct segment *segment = &elf->segments[i];
        uint64_t in_file = segment->file_end - segment->start;

        require(last_end <= segment->start && segment->start <= segment->file_end &&
                segment->file_end <= segment->end && segment->end <= TIB);
        require((segment->start | segment->offset | segment->end) % PAGE == 0);
        require(!in_file || segment->offset + in_file <= round_up(size, PAGE));
        if (elf->entry - segment->start < in_file)
            examine(elf->source->fd, segment->offset + (elf->entry - segment->start));
        last_end = segment->end;
    }
    require(elf->entry >= elf->segments[0].start && elf->entry < last_end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    struct memory memory = {.sources = TAILQ_HEAD_INITIALIZER(memory.sources)};
    struct failure failure = {0};
    struct program program = {0};

    require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    if (program_open(&program, "name", &memory, open_again, &fd, &failure) ||
        program_open_interpreter(&program, &memory, open_again, &fd, &failure))
        require(strncmp(failure.text, "name: ", strlen("name: ")) == 0);
    else
        check_segments(program_is_dynamic(&program) ? &program.interpreter : &program.main, size);
    program_close(&program);
    require(TAILQ_EMPTY(&memory.sources));
    close(fd);
    return 0;
}
