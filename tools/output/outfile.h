/*
 * An output file that is replaced only by a whole new one. Devices, pipes and the process's own
 * descriptors (/dev/stdout, or "-") are written in place. Each function reports its own errors.
 */
#ifndef TOOLS_OUTPUT_OUTFILE_H
#define TOOLS_OUTPUT_OUTFILE_H

#include <stdbool.h>
#include <stdio.h>

struct outfile {
    FILE *stream;     /* NULL when not open */
    const char *name; /* as given; the caller's */
    char *target;     /* these two are NULL when writing in place */
    char *temporary;
};

bool outfile_open(struct outfile *file, const char *name);

/* Closes the file, and puts it in place if every write succeeded. */
bool outfile_commit(struct outfile *file);

/* Closes the file, and leaves what was there before. Does nothing to a closed or zeroed one. */
void outfile_discard(struct outfile *file);

#endif
