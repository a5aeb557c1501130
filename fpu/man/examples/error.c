/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <vfpu/policy.h>

int main(void)
{
    struct vfpu_policy policy;
    const char *where;
    int error = vfpu_policy_parse(&policy, "lazy:period=0", &where);

    if (error < 0)
        printf("%s: %s\n", where, vfpu_strerror(error));
    return error != VFPU_EVALUE;
}
