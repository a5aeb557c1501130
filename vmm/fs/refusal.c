#include "vmm/fs/refusal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vmm/fs/walk.h"
#include "vmm/task/guest.h"

/* Programs try many paths that they can do without. Of equals, the last is nearest the failure. */
enum rank {
    RANK_NONE,
    RANK_OPTIONAL,
    RANK_ORDINARY,
    RANK_ARGUMENT,
};

/* Whether an argument, or a word of a script in one, is a path that ends in `name`. */
static bool is_argument(char *const *argv, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 1; length && argv && argv[0] && argv[i]; i++)
        for (const char *at = argv[i]; (at = strstr(at, name)); at++)
            if ((at == argv[i] || strchr("/=<> '\"", at[-1])) &&
                strchr(";) '\"\n", at[length + (at[length] == '/')]))
                return true;
    return false;
}

static enum rank rank_of(const struct process *process, const char *path, bool is_folder,
                         bool to_change)
{
    bool is_system = path_is_within(path, "/usr") || path_is_within(path, "/etc");

    /* No --dir shows these. */
    if (path_is_within(path, "/proc") || path_is_within(path, "/dev"))
        return RANK_NONE;
    if (is_argument(process_result(process)->argv, strrchr(path, '/') + 1))
        return RANK_ARGUMENT;
    /* Run-time libraries look at these, or try to keep caches there, whatever the program. */
    if (path_is_within(path, "/sys") || (is_system && to_change) || strstr(path, "/__pycache__") ||
        strstr(path, "/hsperfdata_"))
        return RANK_NONE;
    return is_system || is_folder || strstr(path, "/.") ? RANK_OPTIONAL : RANK_ORDINARY;
}

void refusal_note(struct process *process, const char *base, const char *given, bool to_change)
{
    struct file_view *view = &process->guest->life.view;
    struct guest_result *result = process->guest->result;
    char folder[PATH_MAX], target[PATH_MAX], *dir;
    struct walk walk;
    struct stat st;

    /* It is the folder of the real file that must be shown. */
    if (walk_start(&walk, base, given))
        return;
    while (!walk_is_over(&walk))
        if (walk_step(&walk) ||
            (host_read_link(walk.path, target) == 0 && walk_follow(&walk, target)))
            return;

    bool exists = stat(walk.path, &st) == 0, is_folder = exists && S_ISDIR(st.st_mode);
    enum rank rank = rank_of(process, walk.path, is_folder, to_change);

    memcpy(folder, walk.path, sizeof(folder));
    if (!is_folder)
        path_cut(folder);
    if (!rank || (int)rank < view->refusal_rank ||
        (exists ? !is_folder && !S_ISREG(st.st_mode)
                : !to_change || stat(folder, &st) || !S_ISDIR(st.st_mode)))
        return;

    char *path = strdup(walk.path);

    if (!path || asprintf(&dir, "%s%s", folder, to_change ? ":rw" : "") < 0) {
        free(path);
        return;
    }
    free(result->refused_path);
    free(result->refused_dir);
    result->refused_path = path;
    result->refused_dir = dir;
    view->refusal_rank = (int)rank;
}
