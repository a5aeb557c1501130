/* The names of system calls. */
#ifndef VMM_NAMES_H
#define VMM_NAMES_H

#include "vmm/result.h"

#define SYSCALL_NAME_MAX 32

/* The name for a row of `guest->syscalls`: static, or in `buffer`. */
const char *syscall_name(const struct guest_result *guest, size_t row,
                         char buffer[SYSCALL_NAME_MAX]);

#endif
