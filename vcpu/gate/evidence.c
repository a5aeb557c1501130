#include "vcpu/gate/evidence.h"

#include <stdlib.h>
#include <string.h>

#include "vcpu/gate/mentions.h"
#include "vcpu/gate/walk.h"

#define STRETCH_MAX (4 << 20) /* a longer one is not walked */
#define SMALL_GAP   512       /* room for padding, or for the functions of the start-up files */

struct evidence {
    int fd;
    struct binary binary;
    struct bounds bounds;
    struct outline_cache *cache;
    uint8_t *findings, *mentions; /* shadows of the file; it is open once there are findings */
    bool mentions_are_whole;
};

struct evidence *evidence_create(int fd)
{
    struct evidence *evidence = calloc(1, sizeof(*evidence));

    if (evidence)
        evidence->fd = fd;
    return evidence;
}

static void close_file(struct evidence *evidence)
{
    binary_free_shadow(&evidence->binary, evidence->findings);
    binary_free_shadow(&evidence->binary, evidence->mentions);
    binary_close(&evidence->binary);
    bounds_free(&evidence->bounds);
    free(evidence->cache);
    *evidence = (struct evidence){.fd = evidence->fd};
}

static bool open_file(struct evidence *evidence)
{
    if (binary_open(&evidence->binary, evidence->fd) &&
        (evidence->cache = calloc(1, sizeof(*evidence->cache))) &&
        (evidence->findings = binary_shadow(&evidence->binary)))
        return true;
    close_file(evidence);
    return false;
}

void evidence_destroy(struct evidence *evidence)
{
    if (evidence)
        close_file(evidence);
    free(evidence);
}

/* Whether an FPU instruction could start at a byte in that range of the file, and be no site. */
static bool may_hide_fpu(struct evidence *evidence, const uint8_t *findings, uint64_t start,
                         uint64_t count)
{
    struct binary *binary = &evidence->binary;

    for (uint64_t at = start; at < start + count; at++) {
        if (findings[at - start] == FOUND_DOUBT)
            return true;
        if (findings[at - start] > FOUND_NOTHING)
            continue;

        uint64_t size = min_u64(ZYDIS_MAX_INSTRUCTION_LENGTH, binary->size - at), skip;
        const uint8_t *bytes = binary_read(binary, at, size);
        uint8_t padded[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
        struct outline outline;

        if (!bytes)
            return true;
        memcpy(padded, bytes, size);
        if (!outline_of(evidence->cache, padded, sizeof(padded), &outline) || !outline.uses_fpu)
            continue;
        if (!(skip = binary_metadata_end(binary, at)))
            return true;
        at = skip - 1;
    }
    return false;
}

static struct stretch whole(const struct binary_segment *segment)
{
    return (struct stretch){segment->address, segment->address + segment->size, STRETCH_GAP};
}

/* Most gaps need no symbols, which are slow to read. Returns 1 if this one is done, 0 or -1. */
static int try_small_gap(struct evidence *evidence, const struct stretch *gap, uint64_t offset)
{
    uint64_t size = gap->end - gap->start;
    uint8_t findings[SMALL_GAP];

    if (size > SMALL_GAP)
        return 0;
    if (!walk_stretch(&evidence->binary, evidence->cache, gap, NULL, findings))
        return -1;
    if (may_hide_fpu(evidence, findings, offset, size))
        return 0;
    memcpy(evidence->findings + offset, findings, size);
    return 1;
}

/* Assembly shares blocks between functions, as glibc's two forms of memset do. */
static bool ask_neighbours(struct evidence *evidence, const struct binary_segment *segment,
                           const struct stretch *function, uint64_t offset)
{
    uint8_t *findings = evidence->findings + offset;
    struct stretch other = *function;

    while (other.start > segment->address &&
           may_hide_fpu(evidence, findings, offset, function->end - function->start)) {
        uint64_t address = other.start - 1;

        other = whole(segment);
        if (!bounds_by_unwinding(&evidence->bounds, &evidence->binary, address, &other))
            return false;
        if (other.end > function->start || function->start - other.start > NEIGHBOUR_MAX)
            break;
        if (other.kind == STRETCH_FUNCTION &&
            !walk_from_neighbour(&evidence->binary, evidence->cache, function, &other, findings))
            return false;
    }
    return true;
}

/* False if memory ran out. */
static bool walk(struct evidence *evidence, const struct binary_segment *segment,
                 const struct stretch *stretch)
{
    uint64_t offset = stretch->start - segment->address + segment->offset;
    struct binary *binary = &evidence->binary;
    uint64_t size = stretch->end - stretch->start;
    uint8_t *findings = evidence->findings + offset;

    if (!walk_stretch(binary, evidence->cache, stretch, NULL, findings))
        return false;
    if (stretch->kind == STRETCH_FUNCTION)
        return ask_neighbours(evidence, segment, stretch, offset);
    if (!mentions_affordable(binary, size) || !may_hide_fpu(evidence, findings, offset, size))
        return true;
    if (!evidence->mentions) {
        if (!(evidence->mentions = binary_shadow(binary)))
            return false;
        evidence->mentions_are_whole = mentions_gather(binary, evidence->cache, evidence->mentions);
    }
    return !evidence->mentions_are_whole ||
           walk_stretch(binary, evidence->cache, stretch, evidence->mentions, findings);
}

/* Makes findings for the stretch that holds the byte at `offset`, at least up to `end`. */
static bool examine_stretch(struct evidence *evidence, const struct binary_segment *segment,
                            uint64_t offset, uint64_t end)
{
    struct stretch stretch = whole(segment);
    uint64_t shift = segment->address - segment->offset, address = offset + shift;

    if (!bounds_by_unwinding(&evidence->bounds, &evidence->binary, address, &stretch))
        return false;
    if (stretch.kind == STRETCH_GAP) {
        int done = try_small_gap(evidence, &stretch, stretch.start - shift);

        if (done)
            return done > 0;
        if (!bounds_by_names(&evidence->bounds, &evidence->binary, address, &stretch))
            return false;
    }
    if (stretch.kind != STRETCH_DATA && stretch.end - stretch.start <= STRETCH_MAX)
        return walk(evidence, segment, &stretch);
    memset(evidence->findings + offset, FOUND_NOTHING, min_u64(end, stretch.end - shift) - offset);
    return true;
}

/* As evidence_examine(), for a range of the file. Only its executable segments' bytes count. */
static int examine_range(struct evidence *evidence, uint64_t start, uint64_t end)
{
    int result = 0;

    for (size_t i = 0; i < evidence->binary.segment_count; i++) {
        const struct binary_segment *segment = &evidence->binary.segments[i];
        uint64_t first = max_u64(start, segment->offset);
        uint64_t stop = min_u64(end, segment->offset + segment->size);

        if (!segment->executable || first >= stop)
            continue;
        for (uint64_t at = first; at < stop; at++)
            if (evidence->findings[at] == FOUND_NOT_YET &&
                !examine_stretch(evidence, segment, at, stop))
                return -1;
        if (may_hide_fpu(evidence, evidence->findings + first, first, stop - first))
            return 0;
        result = 1;
    }
    return result;
}

int evidence_examine(struct evidence *evidence, uint64_t offset, struct code_page *page)
{
    if (!evidence->findings && !open_file(evidence))
        return -1;
    if (offset >= evidence->binary.size)
        return 0;

    uint64_t size = min_u64(PAGE, evidence->binary.size - offset);
    const uint8_t *bytes = binary_read(&evidence->binary, offset, size);
    int result = bytes ? examine_range(evidence, offset, offset + size) : 0;

    /* A stretch may have been left half done. */
    if (result < 0)
        close_file(evidence);
    if (result <= 0)
        return result;
    memset(page, 0, sizeof(*page));
    memcpy(page->bytes, bytes, size);
    for (uint64_t at = 0; at < size; at++)
        page->sites[at / 64] |= (uint64_t)(evidence->findings[offset + at] == FOUND_SITE)
                                << at % 64;
    return 1;
}
