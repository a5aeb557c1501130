#include "vcpu/gate/leaks.h"

#include <string.h>
#include <unistd.h>

#include "vcpu/protection.h"

#define OPCODE_ESCAPE 0x0f

static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};

    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* Takes the two bytes after an escape. The middle of a ModRM byte continues the opcode. */
static bool is_leak(uint8_t opcode, uint8_t modrm)
{
    const unsigned operation = modrm >> 3 & 7;
    const bool in_memory = modrm < 0xc0;

    switch (opcode) {
    case 0x77: /* emms */
        return true;
    case 0xae: /* xsave, xrstor, xsaveopt */
        return in_memory && operation >= 4 && operation <= 6;
    case 0xc7: /* xsavec */
        return in_memory && operation == 4;
    default:
        return false;
    }
}

/* Marks each byte of the page at which one could start, and says whether there is any. */
static bool find_candidates(const uint8_t bytes[PAGE + INSTRUCTION_MAX], uint64_t marks[PAGE / 64])
{
    bool any = false;

    for (size_t at = 0; at + 2 < PAGE + INSTRUCTION_MAX; at++) {
        if (bytes[at] != OPCODE_ESCAPE || !is_leak(bytes[at + 1], bytes[at + 2]))
            continue;
        for (size_t start = at;; start--) {
            if (start < PAGE) {
                marks[start / 64] |= UINT64_C(1) << start % 64;
                any = true;
            }
            if (!start || !is_prefix(bytes[start - 1]))
                break;
        }
    }
    return any;
}

/* Few pages have a candidate, so evidence is seldom gathered. */
int leaks_examine(struct evidence *evidence, int fd, uint64_t offset, struct code_page *page)
{
    uint8_t bytes[PAGE + INSTRUCTION_MAX] = {0};
    uint64_t candidates[PAGE / 64] = {0}, left = 0;

    if (pread(fd, bytes, sizeof(bytes), (off_t)offset) < 0)
        return 0;
    if (!find_candidates(bytes, candidates))
        return LEAKS_NONE;

    int found = evidence_examine(evidence, offset, page);

    if (found <= 0)
        return found;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        left |= page->sites[i] &= candidates[i];
    return left ? found : LEAKS_NONE;
}
