#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vmm/task/guest.h"

static const char *const system_paths[] = {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"};

static bool show(struct view *view, const char *path)
{
    for (size_t i = 0; i < view->count; i++)
        if (strcmp(view->shown[i], path) == 0)
            return true;

    char **shown = reallocarray(view->shown, view->count + 1, sizeof(*shown));

    if (!shown)
        return false;
    view->shown = shown;
    return (shown[view->count] = strdup(path)) && ++view->count;
}

bool view_show_script(struct guest *guest, const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return true;

    char *bin = strstr(real, "/bin/");

    if (bin && bin != real)
        *bin = '\0';
    return show(&guest->life.view, real);
}

bool view_show_system(struct guest *guest, const char *path)
{
    guest->life.view.shows_system = true;
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        if (!show(&guest->life.view, system_paths[i]))
            return false;
    return view_show_script(guest, path);
}

void view_destroy(struct guest *guest)
{
    struct view *view = &guest->life.view;

    while (view->count)
        free(view->shown[--view->count]);
    free(view->shown);
    view->shown = NULL;
}

const char *view_cwd(const struct process *process)
{
    const struct dirs *dirs = process->guest->commons->dirs;

    if (process->files.cwd)
        return process->files.cwd;
    return process->guest->life.view.count && dirs->real_cwd ? dirs->real_cwd : dirs->cwd;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

int view_locate(const struct guest *guest, const char *base, const char *path, struct place *place)
{
    const struct view *view = &guest->life.view;
    int error = dirs_locate(guest->commons->dirs, base, path, place);
    char normal[sizeof(place->path)];

    if (error != -ENOENT)
        return error;
    memcpy(normal, place->path, strlen(place->path) + 1);
    path_normalize(normal);
    for (size_t i = 0; i < view->count; i++) {
        if (is_within(normal, view->shown[i]) || is_within(view->shown[i], normal)) {
            place->dir = &guest->commons->dirs->root;
            place->rest = place->path;
            place->depth = 1;
            return 0;
        }
    }
    return error;
}

int view_open_program(struct process *process, const char *path, char real[PATH_MAX])
{
    struct place place;

    if (strcmp(path, "/proc/self/exe") == 0 || strcmp(path, process->program_path) == 0) {
        int fd = fcntl(process->program->fd, F_DUPFD_CLOEXEC, 0);

        snprintf(real, PATH_MAX, "%s", process->program_path);
        return fd < 0 ? -errno : fd;
    }

    int error = view_locate(process->guest, view_cwd(process), path, &place);

    if (error)
        return error;
    return realpath(place.path, real) ? place_open(&place, O_RDONLY, 0) : -errno;
}
