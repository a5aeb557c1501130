/*
 * The functions in guests' files, from symbols, debug files or dynamic symbols. Each file is read
 * once, when it is first asked about. A file that cannot be read just has no functions.
 */
#ifndef TOOLS_LAUNCH_FUNCTIONS_H
#define TOOLS_LAUNCH_FUNCTIONS_H

#include <stdint.h>

struct code_place {
    uint64_t address;     /* as the file's symbols count, and objdump; else the offset */
    const char *function; /* or NULL; it lasts until functions_forget() */
};

/* `fd` is the file at `path`, and stays the caller's. */
struct code_place functions_find(const char *path, int fd, uint64_t offset);

/* Opens this program's debug file now, for a sandbox that will not allow it. */
void functions_prepare(const char *path);

void functions_forget(void);

#endif
