/* Going along a path, a name at a time. This is text alone: the caller says what each name is. */
#ifndef VMM_WALK_H
#define VMM_WALK_H

#include <limits.h>
#include <stdbool.h>

struct walk {
    char path[PATH_MAX]; /* where it stands: absolute, and with no link or dots in it */
    bool by_dots;        /* the last step was `.` or `..`, or there has been none */
    unsigned links;
    const char *rest; /* in `buffer`: what is left, which starts with a slash after a step */
    char buffer[2 * PATH_MAX];
};

/* These return 0, -ENAMETOOLONG or -ELOOP. A relative path starts at the absolute `base`. */
int walk_start(struct walk *walk, const char *base, const char *path);
int walk_step(struct walk *walk);

/* The last step was onto a link, which holds `target`. */
int walk_follow(struct walk *walk, const char *target);

/* Whether no name is left. A slash may be. */
bool walk_is_over(const struct walk *walk);

/* For paths such as a walk's. A folder is within itself, and is not its own child. */
bool path_is_within(const char *path, const char *folder);
bool path_is_child(const char *path, const char *folder);

/* Cuts off the last name. The root stays the root. */
void path_cut(char *path);

#endif
