#include "tools/output/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

int spool_open(void)
{
    int fd = open(spool_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    char *path;

    /* Not every file system has such files. */
    if (fd >= 0)
        return fd;
    if (asprintf(&path, "%s/fpuvm.XXXXXX", spool_folder()) < 0)
        return -1;
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

bool write_whole(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t part = write(fd, (const char *)bytes + done, size - done);

        if (part < 0 && errno != EINTR)
            return false;
        done += part < 0 ? 0 : (size_t)part;
    }
    return true;
}
