#include "vcpu/gate/mentions.h"

#include <string.h>

#define CODE_SMALL (1 << 20)
#define GAP_SHARE  8
#define LOADED_MAX (32 << 20)
#define NEAR       128

bool is_far(uint64_t address, uint64_t target)
{
    return target - address + NEAR > 2 * (uint64_t)NEAR;
}

bool branch_is_far(const struct outline *outline, uint64_t address, uint64_t target)
{
    return outline->operand_size == sizeof(int32_t) && is_far(address, target);
}

enum mention mention_by(const struct binary *binary, const struct outline *outline)
{
    switch (outline->operand) {
    case OPERAND_BRANCH:
        return MENTION_BRANCH;
    case OPERAND_ADDRESS:
        return MENTION_ADDRESS;
    case OPERAND_MEMORY:
        return MENTION_ACCESS;
    case OPERAND_CONSTANT:
        return binary->header.e_type == ET_EXEC ? MENTION_ADDRESS : 0;
    default:
        return 0;
    }
}

bool mentions_affordable(const struct binary *binary, uint64_t gap_size)
{
    uint64_t code = 0, loaded = 0;

    for (size_t i = 0; i < binary->segment_count; i++) {
        loaded += binary->segments[i].size;
        code += binary->segments[i].executable ? binary->segments[i].size : 0;
    }
    return (code <= CODE_SMALL || code <= GAP_SHARE * gap_size) && loaded <= LOADED_MAX;
}

static void note(const struct binary *binary, uint8_t *mentions, uint64_t address,
                 enum mention mention)
{
    const struct binary_segment *segment = binary_segment_at(binary, address);

    if (segment)
        mentions[segment->offset + (address - segment->address)] |= (uint8_t)mention;
}

static void sweep_code(const struct binary *binary, const struct binary_segment *segment,
                       const uint8_t *bytes, struct outline_cache *cache, uint8_t *mentions)
{
    struct outline outline;

    for (uint64_t at = 0, nops; at < segment->size; at += outline.length) {
        /* An odd number of zeros, as padding, would put the sweep out of step. */
        if (!bytes[at] || !outline_of(cache, bytes + at, segment->size - at, &outline))
            outline = (struct outline){.length = 1};

        enum mention mention = mention_by(binary, &outline);

        if (!mention || outline_skips_nops(cache, &outline, bytes + at, segment->size - at, &nops))
            continue;

        uint64_t address = segment->address + at;
        uint64_t target = outline_target(&outline, bytes + at, address);

        if (mention == MENTION_BRANCH && !branch_is_far(&outline, address, target))
            mention = MENTION_NEAR;
        note(binary, mentions, target, mention);
    }
}

/* Relocations and exported symbols are loaded too, so this finds their addresses. */
static void sweep_pointers(const struct binary *binary, const struct binary_segment *segment,
                           const uint8_t *bytes, uint8_t *mentions)
{
    uint64_t word;

    for (uint64_t at = -segment->address % sizeof(word); at + sizeof(word) <= segment->size;
         at += sizeof(word)) {
        memcpy(&word, bytes + at, sizeof(word));
        note(binary, mentions, word, MENTION_ADDRESS);
    }
}

bool mentions_gather(struct binary *binary, struct outline_cache *cache, uint8_t *mentions)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct binary_segment *segment = &binary->segments[i];
        const uint8_t *bytes = binary_read(binary, segment->offset, segment->size);

        if (!bytes)
            return false;
        if (segment->executable)
            sweep_code(binary, segment, bytes, cache, mentions);
        sweep_pointers(binary, segment, bytes, mentions);
    }
    return true;
}
