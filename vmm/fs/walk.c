#include "vmm/fs/walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define LINKS_MAX 40 /* as in Linux */

bool path_is_within(const char *path, const char *folder)
{
    size_t length = folder[1] ? strlen(folder) : 0;

    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

bool path_is_child(const char *path, const char *folder)
{
    return path[1] && path_is_within(path, folder) &&
           strrchr(path, '/') == path + (folder[1] ? strlen(folder) : 0);
}

void path_cut(char *path)
{
    char *slash = strrchr(path, '/');

    slash[slash == path] = '\0';
}

int walk_start(struct walk *walk, const char *base, const char *path)
{
    size_t size = sizeof(walk->buffer);

    memcpy(walk->path, "/", sizeof("/"));
    walk->by_dots = true;
    walk->links = 0;
    walk->rest = walk->buffer;
    return (size_t)snprintf(walk->buffer, size, "%s/%s", path[0] == '/' ? "" : base, path) < size
               ? 0
               : -ENAMETOOLONG;
}

bool walk_is_over(const struct walk *walk)
{
    return !walk->rest[strspn(walk->rest, "/")];
}

int walk_step(struct walk *walk)
{
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t size = strcspn(name, "/"), length = walk->path[1] ? strlen(walk->path) : 0;

    walk->rest = name + size;
    walk->by_dots = size <= 2 && strspn(name, ".") == size;
    if (walk->by_dots) {
        if (size == 2)
            path_cut(walk->path);
        return 0;
    }
    if (size > NAME_MAX || length + 1 + size >= sizeof(walk->path))
        return -ENAMETOOLONG;
    walk->path[length] = '/';
    *(char *)mempcpy(walk->path + length + 1, name, size) = '\0';
    return 0;
}

int walk_follow(struct walk *walk, const char *target)
{
    size_t size = strlen(target), left = strlen(walk->rest) + 1;

    if (++walk->links > LINKS_MAX)
        return -ELOOP;
    if (size + left > sizeof(walk->buffer))
        return -ENAMETOOLONG;
    memmove(walk->buffer + size, walk->rest, left);
    walk->rest = memcpy(walk->buffer, target, size);
    walk->by_dots = true;
    if (target[0] == '/')
        walk->path[1] = '\0';
    else
        path_cut(walk->path);
    return 0;
}
