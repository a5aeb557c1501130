/* Which of the host's files one guest sees, beside the folders of --dir. */
#ifndef VMM_VIEW_H
#define VMM_VIEW_H

#include <limits.h>
#include <stdbool.h>

#include "vmm/fs/dirs.h"
#include "vmm/task/call.h"

struct guest;
struct process;

/* It starts from zeros. */
struct view {
    bool shows_system;
    char **shown; /* absolute and normal */
    size_t count;
    struct thread_list pollers;
};

/*
 * For a dynamic program: shows the system's programs, libraries and configuration, and the
 * program's installation prefix. For a script: shows the script itself, and its prefix. `path` is
 * the host's, as it was found: it may be relative, or a link. False if memory ran out.
 */
bool view_show_system(struct guest *guest, const char *path);
bool view_show_script(struct guest *guest, const char *path);

const char *view_cwd(const struct process *process);

/* As dirs_locate(). */
int view_locate(const struct guest *guest, const char *base, const char *path, struct place *place);

/* Also on zeros, and a second time. */
void view_destroy(struct guest *guest);

/*
 * For exec: a new host descriptor, open for reading, or -errno. `real` gets the absolute path with
 * its links resolved. Every guest can open /proc/self/exe, and process->program_path.
 */
int view_open_program(struct process *process, const char *path, char real[PATH_MAX]);

#endif
