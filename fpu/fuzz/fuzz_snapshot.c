/* SPDX-License-Identifier: MIT */
/* Any bytes as a snapshot: as they are, and with a checksum that lets them further in. */
#include <stdlib.h>
#include <string.h>
#include <vfpu/image.h>

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#define SIZE_OFFSET    12
#define CRC_POLYNOMIAL 0xedb88320

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint32_t crc32(const uint8_t *bytes, size_t size)
{
    static uint32_t table[256];
    uint32_t crc = UINT32_MAX;

    for (uint32_t i = 0; !table[255]; i++) {
        table[i] = i;
        for (int step = 0; step < 8; step++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? CRC_POLYNOMIAL : 0);
    }
    while (size--)
        crc = crc >> 8 ^ table[(crc ^ *bytes++) & 0xff];
    return ~crc;
}

static void try_snapshot(const uint8_t *snapshot, size_t size)
{
    struct vfpu_layout layout;
    void *image, *second;

    if (vfpu_snapshot_layout(&layout, snapshot, size))
        return;

    size_t image_size = vfpu_layout_size(&layout), own_size = vfpu_snapshot_size(&layout);
    uint8_t *again = malloc(own_size);

    REQUIRE(again && own_size <= size);
    REQUIRE(posix_memalign(&image, VFPU_IMAGE_ALIGN, image_size) == 0);
    REQUIRE(posix_memalign(&second, VFPU_IMAGE_ALIGN, image_size) == 0);
    if (vfpu_snapshot_load(&layout, image, image_size, snapshot, size, NULL) == 0) {
        REQUIRE(vfpu_snapshot_save(again, own_size, &layout, image, image_size) == 0);
        REQUIRE(vfpu_snapshot_load(&layout, second, image_size, again, own_size, NULL) == 0);
        REQUIRE(memcmp(image, second, image_size) == 0);
    }
    free(second);
    free(image);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t total = (uint32_t)size, crc;

    try_snapshot(data, size);
    if (size < SIZE_OFFSET + sizeof(total) + sizeof(crc))
        return 0;

    uint8_t *sealed = malloc(size);

    REQUIRE(sealed);
    memcpy(sealed, data, size);
    memcpy(sealed + SIZE_OFFSET, &total, sizeof(total));
    crc = crc32(sealed, size - sizeof(crc));
    memcpy(sealed + size - sizeof(crc), &crc, sizeof(crc));
    try_snapshot(sealed, size);
    free(sealed);
    return 0;
}
