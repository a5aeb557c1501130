/* A set of the host's files and folders that guests may see, by their real paths. */
#ifndef VMM_SHOWN_H
#define VMM_SHOWN_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum sight {
    SIGHT_NONE,
    SIGHT_WAY,       /* a folder or a link on the way to something else; nothing that is in it */
    SIGHT_LIBRARIES, /* a folder's own shared libraries */
    SIGHT_PUBLIC,    /* what every user may read, at any depth */
    SIGHT_READ,
    SIGHT_WRITE,
};

/* It starts from zeros. */
struct shown {
    struct shown_path {
        char *path;
        enum sight sight;
    } * items;
    size_t count;
};

/*
 * Adds what `path` leads to on the host, and each name on the way. A relative path starts at
 * `base`. `real`, unless NULL, gets the real path. Returns 0 or -errno.
 */
int shown_add(struct shown *shown, const char *base, const char *path, enum sight sight,
              char real[PATH_MAX]);

/* By the innermost item that holds `path`. Never SIGHT_WAY or SIGHT_LIBRARIES. */
enum sight shown_sight(const struct shown *shown, const char *path);

/* Whether `path` was added, or is on the way to something that was. */
bool shown_is_way(const struct shown *shown, const char *path);

void shown_clear(struct shown *shown);

/* A host link's target: 0 or -errno. */
int host_read_link(const char *path, char target[PATH_MAX]);

#endif
