/*
 * What a path means to a process. The monitor follows every link itself, and judges each name on
 * the way, so neither a link nor `..` leads to what the guest may not see.
 */
#ifndef VMM_PLACE_H
#define VMM_PLACE_H

#include "vmm/fs/texts.h"
#include "vmm/fs/walk.h"

enum area {
    AREA_HIDDEN,
    AREA_SECRET, /* its name shows, but it does not open and cannot be entered */
    AREA_WAY,    /* a link, or a folder that can be entered and not listed */
    AREA_READ,
    AREA_WRITE,
    AREA_SCRATCH,
    /* What the monitor plays. */
    AREA_DEVICE,
    AREA_DESCRIPTOR,
    AREA_PROGRAM,
    AREA_TEXT,
};

struct place {
    struct walk walk; /* its `path` is the real one */
    enum area area;
    bool exists;
    struct stat stat;
    struct node *node;             /* for AREA_SCRATCH */
    const struct file_ops *device; /* AREA_DEVICE */
    struct file *file;             /* AREA_DESCRIPTOR */
    text_printer *print;           /* AREA_TEXT */
    char target[PATH_MAX];         /* of a link */
};

enum find_flags {
    FIND_FOLLOW = 1 << 0, /* a link at the end */
    FIND_CHANGE = 1 << 1, /* the caller means to change it, which a refusal will say */
    FIND_NEW = 1 << 2,    /* the last name need not exist */
};

const char *place_cwd(const struct process *process);

/* 0 or -errno. A relative path starts at the real path `base`. */
int place_find(struct process *process, const char *base, const char *path, int flags,
               struct place *place);

/* 0 if the place may be changed, or made. Otherwise -errno. */
int place_check_change(struct process *process, const struct place *place);

/* As access(). */
int place_access(struct process *process, const struct place *place, int mode);

#endif
