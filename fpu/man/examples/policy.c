/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <vfpu/policy.h>

int main(void)
{
    struct vfpu_policy policy;

    for (unsigned i = 0; vfpu_policy_name(i); i++) {
        if (vfpu_policy_parse(&policy, vfpu_policy_name(i), NULL))
            return 1;
        printf("%s is save=%s:restore=%s\n", vfpu_policy_name(i),
               vfpu_policy_save_name(policy.save), vfpu_policy_restore_name(policy.restore));
    }
    return 0;
}
