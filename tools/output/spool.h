/* Unnamed temporary files, for what is read once and used many times. Failures set errno. */
#ifndef TOOLS_OUTPUT_SPOOL_H
#define TOOLS_OUTPUT_SPOOL_H

#include <stdbool.h>
#include <stddef.h>

/* $TMPDIR, or /tmp. */
const char *spool_folder(void);

/* A descriptor, or -1. */
int spool_open(void);

bool write_whole(int fd, const void *bytes, size_t size);

#endif
