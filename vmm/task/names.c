#include "vmm/task/names.h"

#include <stdio.h>

static const char *const names[SYSCALL_NUMBERS] = {
#include "syscall_names.h" /* made by the build, from the kernel's headers */
};

const char *syscall_name(const struct guest_result *guest, size_t row,
                         char buffer[SYSCALL_NAME_MAX])
{
    if (row < SYSCALL_NUMBERS && names[row])
        return names[row];
    if (row == SYSCALL_ROWS - 1)
        return "other";
    snprintf(buffer, SYSCALL_NAME_MAX, "syscall_%u",
             row < SYSCALL_NUMBERS ? (uint32_t)row : guest->large_numbers[row - SYSCALL_NUMBERS]);
    return buffer;
}
