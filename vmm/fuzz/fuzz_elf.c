/* Any bytes as a program: a refusal says why, and what is accepted is fit to be mapped. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/load/program.h"

#define require(condition) ((condition) ? (void)0 : abort())

/* A short file can claim gigabytes of zeros as code, and decoding those only takes time. */
#define SCAN_MAX MIB

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_segments(const struct program *program)
{
    uint64_t last_end = PAGE;

    for (size_t i = 0; i < program->segment_count; i++) {
        const struct segment *segment = &program->segments[i];

        require(last_end <= segment->start && segment->start <= segment->file_end &&
                segment->file_end <= segment->end);
        require((segment->start | segment->file_end | segment->end) % PAGE == 0);
        require(segment->file_end - program->segments[0].start <= program->image_size);
        last_end = segment->end;
    }
    require(program->entry >= program->segments[0].start && program->entry < last_end);
}

static void check_sites(const struct program *program)
{
    const struct scan *scan = &program->scan;
    const struct code *code = &program->code;

    for (size_t i = 0, range = 0; i < scan->site_count; i++) {
        while (range < code->range_count &&
               scan->sites[i] - code->ranges[range].address >= code->ranges[range].size)
            range++;
        require(range < code->range_count && (i == 0 || scan->sites[i - 1] < scan->sites[i]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("program", MFD_CLOEXEC);
    struct failure failure = {0};
    struct program program;
    uint64_t offset;

    require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    if (program_load(&program, fd, "name", &failure)) {
        check_segments(&program);
        require(program.image_size > SCAN_MAX || program_scan(&program));
        check_sites(&program);

        const char *name = program_function(&program, program.entry, &offset);

        require(!name || strlen(name) < size);
    } else {
        require(failure.text[0]);
    }
    program_destroy(&program);
    return 0;
}
