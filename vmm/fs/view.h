/* Which files one guest sees, beside the folders of --dir. docs/files.md has the rules. */
#ifndef VMM_VIEW_H
#define VMM_VIEW_H

#include <sys/sysmacros.h>

#include "vmm/fs/scratch.h"
#include "vmm/fs/shown.h"

#define DEVICE_MAJOR_UNUSED 0xfff

struct guest;

/* It starts from zeros. */
struct file_view {
    struct shown shown;
    bool shows_system;
    int refusal_rank; /* of the path in its result */
    struct scratch_files scratch;
    uint64_t inodes; /* given out to what has none on the host */
};

/*
 * For a dynamic program: shows the system's programs, libraries and configuration, and the
 * program's installation prefix. For a script: shows the script itself, and its prefix. `path` is
 * the host's, as it was found: it may be relative, or a link. With NULL, only the system is
 * shown. False if memory ran out.
 */
bool view_show_system(struct guest *guest, const char *path);
bool view_show_script(struct guest *guest, const char *path);

/* The device of what has none on the host. Locks must not take one guest's file for another's. */
static inline dev_t view_device(size_t guest_index)
{
    return makedev(DEVICE_MAJOR_UNUSED, (unsigned)guest_index);
}

/* Also on zeros, and a second time. */
void view_destroy(struct guest *guest);

#endif
