#include "tools/launch/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fpu/core/count_of.h"

#define DEBUG_ROOT   "/usr/lib/debug"
#define BUILD_ID_MAX 64

struct build_id {
    const void *bytes;
    ssize_t size;
};

static struct build_id build_id_of(Elf *elf)
{
    struct build_id id = {0};

    id.size = elf ? dwelf_elf_gnu_build_id(elf, &id.bytes) : 0;
    return id;
}

__attribute__((format(printf, 2, 3))) static int open_matching(struct build_id wanted,
                                                               const char *format, ...)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK};
    char path[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);

    /* The sandbox allows no other way to open a file. */
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

    if (fd < 0)
        return -1;

    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    struct build_id id = build_id_of(elf);
    bool matches =
        id.bytes && id.size == wanted.size && memcmp(id.bytes, wanted.bytes, (size_t)id.size) == 0;

    elf_end(elf);
    if (!matches)
        close(fd);
    return matches ? fd : -1;
}

int debug_file_open(Elf *elf, const char *path)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    struct build_id id = build_id_of(elf);
    char hex[2 * BUILD_ID_MAX + 1];
    GElf_Word checksum;

    if (id.size <= 0 || id.size > BUILD_ID_MAX)
        return -1;
    for (ssize_t i = 0; i < id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)id.bytes)[i]);

    int fd = open_matching(id, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
    const char *link = dwelf_elf_gnu_debuglink(elf, &checksum);

    for (size_t i = 0; fd < 0 && link && !strchr(link, '/') && i < COUNT_OF(places); i++)
        fd = open_matching(id, "%s%.*s%s%s", places[i][0], (int)(basename(path) - path), path,
                           places[i][1], link);
    return fd;
}
