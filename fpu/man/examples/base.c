/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <vfpu/base.h>

int main(void)
{
    printf("built for %u, running on %u\n", VFPU_VERSION, vfpu_version());
    return vfpu_version() < VFPU_VERSION;
}
