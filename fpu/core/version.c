/* SPDX-License-Identifier: MIT */
#include "freestanding.h"

#include <vfpu/base.h>

unsigned vfpu_version(void)
{
    return VFPU_VERSION;
}
