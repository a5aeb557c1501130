/* SPDX-License-Identifier: MIT */
/* Snapshots: a header that holds the layout, an image, and a checksum. See docs/images.md. */
#include "../core/freestanding.h"

#include "view.h"

#define FORMAT_PLAIN  1
#define FORMAT_XCR0   2 /* the same, with HEAD_XCR0 in bytes that were zero */
#define MAGIC_SIZE    8
#define EXTENT_SIZE   8
#define CHECKSUM_SIZE 4

/* Byte offsets. Every later format keeps the magic and the format number in place. */
enum {
    HEAD_FORMAT = 8,
    HEAD_SIZE = 12,
    HEAD_FEATURES = 16,
    HEAD_SUPERVISOR = 24,
    HEAD_ALIGNED = 32,
    HEAD_MXCSR_MASK = 40,
    HEAD_FORM = 44,
    HEAD_XCR0 = 48,
    HEAD_EXTENTS = 64,
    HEAD_END = HEAD_EXTENTS + 64 * EXTENT_SIZE,
};

_Static_assert(HEAD_END + CHECKSUM_SIZE == SNAPSHOT_OVERHEAD, "layout.h gives the same sum");

/* The CRC-32 of zlib and gzip, so that a script can check it. Four bits at a step. */
static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    static const uint32_t remainders[16] = {
        0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
        0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
        0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c,
    };
    uint32_t crc = UINT32_MAX;

    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ remainders[crc & 0xf];
        crc = crc >> 4 ^ remainders[crc & 0xf];
    }
    return ~crc;
}

static size_t total_size(const struct layout *layout)
{
    return SNAPSHOT_OVERHEAD + (size_t)layout->size;
}

size_t vfpu_snapshot_size(const struct vfpu_layout *layout)
{
    return total_size(layout_of(layout));
}

static void write_head(uint8_t *head, const struct layout *layout, uint64_t xcr0)
{
    vfpu__bytes_copy(head, NULL, HEAD_END);
    vfpu__bytes_copy(head, VFPU_SNAPSHOT_MAGIC, MAGIC_SIZE);
    store32(head + HEAD_FORMAT, xcr0 ? FORMAT_XCR0 : FORMAT_PLAIN);
    store32(head + HEAD_SIZE, (uint32_t)total_size(layout));
    store64(head + HEAD_FEATURES, layout->features);
    store64(head + HEAD_SUPERVISOR, layout->supervisor & layout->features);
    store64(head + HEAD_ALIGNED, layout->aligned & layout->features);
    store32(head + HEAD_MXCSR_MASK, layout->mxcsr_mask);
    store32(head + HEAD_FORM, layout->form);
    store64(head + HEAD_XCR0, xcr0);
    for (uint64_t rest = layout->features & ~VFPU_FEATURES_LEGACY; rest;) {
        size_t component = take_lowest(&rest);
        uint8_t *extent = head + HEAD_EXTENTS + component * EXTENT_SIZE;

        store32(extent, layout->extents[component].offset);
        store32(extent + sizeof(uint32_t), layout->extents[component].size);
    }
}

static void seal(uint8_t *bytes, const struct layout *layout, uint64_t xcr0)
{
    size_t checked = total_size(layout) - CHECKSUM_SIZE;

    write_head(bytes, layout, xcr0);
    store32(bytes + checked, checksum(bytes, checked));
}

static int check_xcr0(const struct layout *layout, uint64_t xcr0)
{
    if (xcr0 && !vfpu__xcr0_is_valid(xcr0))
        return VFPU_EINVAL;
    return xcr0 & (~layout->features | layout->supervisor) ? VFPU_EFEATURE : 0;
}

static int read_head(struct vfpu_layout *vfpu, const uint8_t *head)
{
    struct layout *layout = (struct layout *)vfpu;
    uint32_t form = load32(head + HEAD_FORM);
    uint64_t xcr0 = load64(head + HEAD_XCR0);
    uint8_t expected[HEAD_END];

    vfpu__bytes_copy(vfpu, NULL, sizeof(*vfpu));
    layout->available = load64(head + HEAD_FEATURES);
    layout->supervisor = load64(head + HEAD_SUPERVISOR);
    layout->aligned = load64(head + HEAD_ALIGNED);
    layout->mxcsr_mask = load32(head + HEAD_MXCSR_MASK);
    for (size_t i = FIRST_EXTENDED; i < VFPU_COMPONENTS; i++) {
        const uint8_t *extent = head + HEAD_EXTENTS + i * EXTENT_SIZE;

        layout->extents[i] = (struct extent){load32(extent), load32(extent + sizeof(uint32_t))};
    }
    if (form > VFPU_FORM_COMPACTED)
        return VFPU_ESNAPSHOT;

    int error = vfpu__layout_finish(vfpu, (enum vfpu_form)form, layout->available);

    if (error)
        return error;
    /* A layout has one header only. This checks the size, and that unused bytes are zero. */
    write_head(expected, layout, xcr0);
    return vfpu__bytes_equal(head, expected, HEAD_END) && !check_xcr0(layout, xcr0)
               ? 0
               : VFPU_ESNAPSHOT;
}

static int open_snapshot(struct vfpu_layout *layout, const uint8_t *bytes, size_t size)
{
    if (size < MAGIC_SIZE || !vfpu__bytes_equal(bytes, VFPU_SNAPSHOT_MAGIC, MAGIC_SIZE))
        return VFPU_EMAGIC;
    if (size < HEAD_FEATURES)
        return VFPU_ESIZE;
    if (load32(bytes + HEAD_FORMAT) != FORMAT_PLAIN && load32(bytes + HEAD_FORMAT) != FORMAT_XCR0)
        return VFPU_EVERSION;

    size_t total = load32(bytes + HEAD_SIZE);

    if (total < SNAPSHOT_OVERHEAD || total > SNAPSHOT_OVERHEAD + VFPU_IMAGE_MAX)
        return VFPU_ESNAPSHOT;
    if (size < total)
        return VFPU_ESIZE;
    if (checksum(bytes, total - CHECKSUM_SIZE) != load32(bytes + total - CHECKSUM_SIZE))
        return VFPU_ECHECKSUM;
    return read_head(layout, bytes);
}

int vfpu_snapshot_save(void *snapshot, size_t snapshot_size, const struct vfpu_layout *vfpu,
                       const void *image, size_t size)
{
    const struct layout *layout = layout_of(vfpu);
    uint8_t *bytes = snapshot;
    size_t total = total_size(layout);
    struct view view;

    if (snapshot_size < total)
        return VFPU_ESIZE;

    int error = vfpu__view_open_strictly(&view, layout, image, size);

    if (error)
        return error;
    if (bytes_overlap(snapshot, total, image, vfpu__layout_size(layout, view.held)))
        return VFPU_EINVAL;
    /* Converting, not copying, keeps stale bytes out, and gives equal states equal snapshots. */
    error = vfpu__image_copy(layout, bytes + HEAD_END, &view, NULL);
    if (!error)
        seal(bytes, layout, 0);
    return error;
}

int vfpu_snapshot_set_xcr0(void *snapshot, size_t snapshot_size, uint64_t xcr0)
{
    struct vfpu_layout own;
    int error = open_snapshot(&own, snapshot, snapshot_size) ?: check_xcr0(layout_of(&own), xcr0);

    if (!error)
        seal(snapshot, layout_of(&own), xcr0);
    return error;
}

int vfpu_snapshot_xcr0(const void *snapshot, size_t snapshot_size, uint64_t *xcr0)
{
    struct vfpu_layout own;
    int error = open_snapshot(&own, snapshot, snapshot_size);

    if (!error)
        *xcr0 = load64((const uint8_t *)snapshot + HEAD_XCR0);
    return error;
}

int vfpu_snapshot_layout(struct vfpu_layout *layout, const void *snapshot, size_t snapshot_size)
{
    struct vfpu_layout own;
    int error = open_snapshot(&own, snapshot, snapshot_size);

    if (!error)
        vfpu__bytes_copy(layout, &own, sizeof(own));
    return error;
}

int vfpu_snapshot_load(const struct vfpu_layout *layout, void *image, size_t size,
                       const void *snapshot, size_t snapshot_size, uint64_t *missing)
{
    const uint8_t *bytes = snapshot;
    struct vfpu_layout own;
    int error = open_snapshot(&own, bytes, snapshot_size);

    if (missing)
        *missing = 0;
    if (error)
        return error;

    /* A guest may use whatever its XCR0 enables, however idle that is now. */
    uint64_t outside = load64(bytes + HEAD_XCR0) & ~vfpu_layout_features(layout), used = 0;

    if (outside && vfpu_layout_size(layout)) {
        (void)vfpu_image_used(&own, bytes + HEAD_END, vfpu_layout_size(&own), &used);
        if (missing)
            *missing = outside | (used & ~vfpu_layout_features(layout));
        return VFPU_EFEATURE;
    }
    error = vfpu_image_convert(layout, image, size, &own, bytes + HEAD_END, vfpu_layout_size(&own),
                               missing);
    if (!error && vfpu_layout_form(layout) == VFPU_FORM_STANDARD)
        mark_for_kvm(layout_of(layout), image);
    return error;
}
