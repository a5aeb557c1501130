#include "vmm/fs/shown.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vmm/fs/walk.h"

int host_read_link(const char *path, char target[PATH_MAX])
{
    ssize_t size = readlinkat(AT_FDCWD, path, target, PATH_MAX - 1);

    if (size < 0)
        return -errno;
    target[size] = '\0';
    return 0;
}

bool shown_is_way(const struct shown *shown, const char *path)
{
    for (size_t i = 0; i < shown->count; i++)
        if (strcmp(shown->items[i].path, path) == 0)
            return true;
    return false;
}

static int append(struct shown *shown, const char *path, enum sight sight)
{
    if (sight == SIGHT_WAY && shown_is_way(shown, path))
        return 0;

    struct shown_path *items = reallocarray(shown->items, shown->count + 1, sizeof(*items));

    if (!items)
        return -ENOMEM;
    shown->items = items;
    items[shown->count] = (struct shown_path){strdup(path), sight};
    if (!items[shown->count].path)
        return -ENOMEM;
    shown->count++;
    return 0;
}

int shown_add(struct shown *shown, const char *base, const char *path, enum sight sight,
              char real[PATH_MAX])
{
    struct walk walk;
    char target[PATH_MAX];
    int error = walk_start(&walk, base, path);

    while (!error && !walk_is_over(&walk) && !(error = walk_step(&walk))) {
        int found = host_read_link(walk.path, target);

        error = !found || found == -EINVAL ? append(shown, walk.path, SIGHT_WAY) : found;
        if (!error && !found)
            error = walk_follow(&walk, target);
    }
    if (error)
        return error;
    if (real)
        memcpy(real, walk.path, strlen(walk.path) + 1);
    return append(shown, walk.path, sight);
}

static bool is_library(const char *path)
{
    const char *name = strrchr(path, '/'), *last_dot = strrchr(name, '.');

    return strstr(name, ".so.") || (last_dot && strcmp(last_dot, ".so") == 0);
}

enum sight shown_sight(const struct shown *shown, const char *path)
{
    const struct shown_path *best = NULL;

    for (const struct shown_path *item = shown->items; item && item < shown->items + shown->count;
         item++) {
        if (item->sight == SIGHT_LIBRARIES && path_is_child(path, item->path) && is_library(path))
            return SIGHT_READ;
        if (item->sight > SIGHT_LIBRARIES && path_is_within(path, item->path) &&
            (!best || strlen(item->path) >= strlen(best->path)))
            best = item;
    }
    if (!best)
        return SIGHT_NONE;
    return best->sight == SIGHT_PUBLIC && strcmp(best->path, path) == 0 ? SIGHT_READ : best->sight;
}

void shown_clear(struct shown *shown)
{
    while (shown->count)
        free(shown->items[--shown->count].path);
    free(shown->items);
    shown->items = NULL;
}
