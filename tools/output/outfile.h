/*
 * An output file that is replaced only by a whole new one, and is never a program, or one of the
 * command's inputs or other outputs. Devices, pipes and the process's own descriptors (/dev/stdout,
 * or "-") are written in place. Each function reports its own errors, and all are for one thread.
 */
#ifndef TOOLS_OUTPUT_OUTFILE_H
#define TOOLS_OUTPUT_OUTFILE_H

#include <stdbool.h>
#include <stdio.h>

/* It must not move while it is open. */
struct outfile {
    FILE *stream;     /* NULL when not open */
    const char *name; /* as given; the caller's */
    char *target;     /* the name with its links followed; NULL when writing in place */
    char *temporary;  /* a name beside the target, which the new file has only if `linked` */
    bool linked;
    struct outfile *next; /* among those that are open */
};

/*
 * Makes outfile_open() refuse the file at `path`, if there is one; "-" is standard input. `role`
 * must last, and completes "FILE is ...".
 */
bool outfile_spare(const char *path, const char *role);

bool outfile_open(struct outfile *file, const char *name);

/* Closes the file, and puts it in place if every write succeeded. */
bool outfile_commit(struct outfile *file);

/* Closes the file, and leaves what was there before. Does nothing to a closed or zeroed one. */
void outfile_discard(struct outfile *file);

#endif
