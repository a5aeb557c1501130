#include "tools/inspect/contents.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/output/outfile.h"

#define MIB             ((size_t)1 << 20)
#define FIRST_CAPACITY  ((size_t)16384)
#define STREAM_MAX      (16 * MIB)
#define CORE_STREAM_MAX (1024 * MIB)

bool contents_start_with(const struct contents *contents, const char *magic)
{
    return contents->size >= strlen(magic) && memcmp(contents->bytes, magic, strlen(magic)) == 0;
}

static bool cannot_read(const struct contents *contents)
{
    cli_error("cannot read %s: %s", contents->name, strerror(errno));
    return false;
}

static bool read_stream(struct contents *contents, int fd)
{
    uint8_t *bytes = NULL;
    size_t capacity = 0;

    for (;;) {
        bool is_core = bytes && contents_start_with(contents, ELFMAG);
        size_t limit = is_core ? CORE_STREAM_MAX : STREAM_MAX;

        if (contents->size >= limit) {
            cli_error("%s is too large: %zu MiB or more%s", contents->name, limit / MIB,
                      is_core ? "; a core file of any size can be read from a regular file" : "");
            return false;
        }
        if (contents->size == capacity) {
            capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
            bytes = realloc(bytes, capacity);
            if (!bytes)
                return cannot_read(contents);
            contents->bytes = bytes;
        }

        ssize_t count = read(fd, bytes + contents->size, capacity - contents->size);

        if (count == 0)
            return true;
        if (count > 0)
            contents->size += (size_t)count;
        else if (errno != EINTR)
            return cannot_read(contents);
    }
}

/* A core file may be many gigabytes, of which we want a few kilobytes. */
static bool map_large_file(struct contents *contents, int fd)
{
    struct stat st;

    if (fstat(fd, &st) || !S_ISREG(st.st_mode) || (size_t)st.st_size < MIB ||
        lseek(fd, 0, SEEK_CUR) != 0)
        return false;

    void *bytes = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return false;
    contents->bytes = bytes;
    contents->size = (size_t)st.st_size;
    contents->mapped = true;
    return true;
}

bool contents_read(struct contents *contents, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);

    *contents = (struct contents){.name = is_stdin ? "standard input" : path};
    if (fd < 0)
        return cannot_read(contents);

    bool done = outfile_spare(path, "an input") &&
                (map_large_file(contents, fd) || read_stream(contents, fd));

    if (!is_stdin)
        close(fd);
    if (!done)
        contents_free(contents);
    return done;
}

void contents_free(struct contents *contents)
{
    if (contents->mapped)
        munmap((void *)contents->bytes, contents->size);
    else
        free((void *)contents->bytes);
    *contents = (struct contents){.name = contents->name};
}
