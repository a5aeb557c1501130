#include "vmm/load/kernel.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MULTIBOOT_MAGIC  0x1badb002U
#define MULTIBOOT_REACH  (8 * KIB)
#define MULTIBOOT2_MAGIC 0xe85250d6U
#define MULTIBOOT2_REACH (32 * KIB)
#define LINUX_MAGIC_AT   0x202
#define PROGRAM_ADDRESS  (4 * MIB) /* where linkers put a Linux program, unless told otherwise */
#define OPCODE_CLI       0xfa

static const char *boot_protocol(int fd)
{
    uint32_t words[MULTIBOOT2_REACH / sizeof(uint32_t)] = {0};

    if (pread(fd, words, sizeof(words), 0) < 0)
        return NULL;
    if (memcmp((const char *)words + LINUX_MAGIC_AT, "HdrS", strlen("HdrS")) == 0)
        return "a Linux kernel";
    /* Each header's words sum to zero. */
    for (size_t i = 0; i + 3 < COUNT_OF(words); i++) {
        uint32_t sum = words[i] + words[i + 1] + words[i + 2];

        if ((words[i] == MULTIBOOT_MAGIC && !sum && i * sizeof(*words) < MULTIBOOT_REACH) ||
            (words[i] == MULTIBOOT2_MAGIC && !(sum + words[i + 3])))
            return "a Multiboot kernel";
    }
    return NULL;
}

static bool has_system_call(int fd, const struct segment *segment)
{
    static const char instruction[] = {0x0f, 0x05};
    char bytes[16 * KIB];

    for (uint64_t at = 0; at < segment->file_end - segment->start; at += sizeof(bytes) - 1) {
        ssize_t size =
            pread(fd, bytes, min_u64(sizeof(bytes), segment->file_end - segment->start - at),
                  (off_t)(segment->offset + at));

        if (size <= 0 || memmem(bytes, (size_t)size, instruction, sizeof(instruction)))
            return true;
    }
    return false;
}

/* Two of three signs: an address of its own, `cli` as its first instruction, and no `syscall`. */
static bool is_bare_metal(const struct elf *elf)
{
    int fd = elf->source->fd, signs = elf->segments[0].start != PROGRAM_ADDRESS;
    const struct segment *segment = elf->segments, *end = segment + elf->segment_count;
    uint8_t first = 0;

    if (elf->position_independent)
        return false;
    for (; segment < end; segment++)
        if (elf->entry - segment->start < segment->file_end - segment->start &&
            pread(fd, &first, 1, (off_t)(segment->offset + elf->entry - segment->start)) == 1)
            signs += first == OPCODE_CLI;
    for (segment = elf->segments; signs == 1 && segment < end; segment++)
        if ((segment->rights & PROT_EXEC) && has_system_call(fd, segment))
            return false;
    return signs > 0;
}

const char *kernel_kind(const struct elf *elf, bool has_segments)
{
    const char *kind = boot_protocol(elf->source->fd);

    return !kind && has_segments && is_bare_metal(elf) ? "a kernel or another bare-metal ELF file"
                                                       : kind;
}
