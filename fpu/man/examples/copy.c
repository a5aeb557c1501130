/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <string.h>
#include <vfpu/copy.h>

static char from[1 << 20] = "guest memory", to[1 << 20];

int main(void)
{
    vfpu_memcpy(to, from, sizeof(to));
    printf("copied by %s\n", vfpu_copy_kernel_name(vfpu_copy_choice(to, from, sizeof(to))));
    return memcmp(to, from, sizeof(to)) != 0;
}
