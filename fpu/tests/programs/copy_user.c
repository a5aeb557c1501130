/* SPDX-License-Identifier: MIT */
/* Copies with no set-up, even before main(), and prints the kernel that it took. */
#include <stdio.h>
#include <string.h>
#include <vfpu/copy.h>

static char from[100000], to[sizeof(from)];

/* A pointer in data is bound while the program is still being relocated. */
static vfpu_copy_fn *volatile move = vfpu_memmove;

__attribute__((constructor)) static void copy_early(void)
{
    for (size_t i = 0; i < sizeof(from); i++)
        from[i] = (char)(i % 127);
    vfpu_memcpy(to, from, sizeof(from));
}

int main(void)
{
    if (memcmp(to, from, sizeof(from)) != 0)
        return 1;
    move(to + 1, to, sizeof(to) - 1);
    if (memcmp(to + 1, from, sizeof(to) - 1) != 0)
        return 2;
    fputs(vfpu_copy_kernel_name(vfpu_copy_choice(to, from, 1)), stdout);
    return 0;
}
