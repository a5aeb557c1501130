/*
 * The folders that --dir shares. A guest finds each at its path on the host, and nothing else.
 *
 * Text decides only which folder a path is in. The kernel then resolves the rest beneath that
 * folder, so neither `..` nor a symbolic link can lead out.
 */
#ifndef VMM_DIRS_H
#define VMM_DIRS_H

#include <limits.h>
#include <sys/types.h>

#include "vmm/config.h"

struct dirs {
    char *cwd; /* the monitor's */
    size_t count;
    struct dir {
        int fd;
        bool writable;
        char *paths[2]; /* as given, made absolute; and with its links resolved */
    } items[DIRS_MAX], root;
    char *real_cwd; /* for guests that see the system; may be NULL */
};

/* Release with dirs_close() in any case. */
bool dirs_open(struct dirs *dirs, const struct shared_dir *wanted, size_t count,
               struct failure *failure);
void dirs_close(struct dirs *dirs);

struct place {
    const struct dir *dir;
    char *rest;              /* inside `path`: what lies beneath the folder; may be empty */
    char path[2 * PATH_MAX]; /* absolute */
    /* The shared folders that the path is inside, outermost first. The last is `dir`. */
    size_t depth;
    struct {
        const struct dir *dir;
        uint16_t length, rest; /* of the folder's path, and where `rest` would start */
    } inside[2 * DIRS_MAX];
};

/* Finds `path`, which if relative starts at the absolute `base`. -ENOENT if it is in no folder. */
int dirs_locate(const struct dirs *dirs, const char *base, const char *path, struct place *place);

/* A host descriptor for a regular file or a folder or, with O_PATH, for anything. Or -errno. */
int place_open(struct place *place, int flags, mode_t mode);

/* To make or remove an entry: a descriptor of its folder, or -errno. Cuts `place` short. */
int place_open_parent(struct place *place, const char **name);

/* Removes `.`, `..` and repeated slashes from an absolute path. The root becomes "". */
void path_normalize(char *path);

#endif
