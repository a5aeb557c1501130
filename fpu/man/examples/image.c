/* SPDX-License-Identifier: MIT */
/* Sets a register, and reads it back from a snapshot in another form. */
#include <vfpu/image.h>

static _Alignas(VFPU_IMAGE_ALIGN) char image[16384], snapshot[16384], fxsave[512];

int main(void)
{
    struct vfpu_layout host, legacy;
    uint32_t mxcsr = 0x7f80, seen = 0;

    if (vfpu_layout_host(&host) || vfpu_image_init(&host, image, sizeof(image)) ||
        vfpu_image_set(&host, image, sizeof(image), VFPU_REG_MXCSR, 0, &mxcsr, 4) ||
        vfpu_snapshot_save(snapshot, sizeof(snapshot), &host, image, sizeof(image)))
        return 1;
    legacy = host;
    if (vfpu_layout_select(&legacy, VFPU_FORM_FXSAVE, VFPU_FEATURES_LEGACY) ||
        vfpu_snapshot_load(&legacy, fxsave, 512, snapshot, sizeof(snapshot), NULL) ||
        vfpu_image_get(&legacy, fxsave, 512, VFPU_REG_MXCSR, 0, &seen, 4))
        return 1;
    return seen != mxcsr;
}
