/* The bytes of an input file. */
#ifndef TOOLS_INSPECT_CONTENTS_H
#define TOOLS_INSPECT_CONTENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct contents {
    const char *name; /* for messages; the caller's */
    const uint8_t *bytes;
    size_t size;
    bool mapped;
};

/* "-" is standard input. No output can then replace it. Reports a failure, with nothing to free. */
bool contents_read(struct contents *contents, const char *path);
void contents_free(struct contents *contents);

bool contents_start_with(const struct contents *contents, const char *magic);

#endif
