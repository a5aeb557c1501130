#include "vcpu/gate/patch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CODE_MAX  (4 * GIB) /* code that lies further into a file stays closed whole */
#define PER_BLOCK (BLOCK / PAGE)

bool patch_create(struct patch *patch, struct vm *vm, int fd, uint64_t file_size)
{
    size_t count = round_up(min_u64(file_size, CODE_MAX), PAGE) / PAGE;

    *patch = (struct patch){.vm = vm,
                            .evidence = evidence_create(fd),
                            .pages = calloc(count + 1, sizeof(*patch->pages)),
                            .blocks = calloc(count / PER_BLOCK + 1, sizeof(*patch->blocks))};
    if (!patch->evidence || !patch->pages || !patch->blocks)
        return false;
    patch->page_count = count;
    return true;
}

void patch_destroy(struct patch *patch)
{
    for (size_t i = 0; i * PER_BLOCK < patch->copies; i++)
        vm_give_blocks(patch->vm, patch->blocks[i], BLOCK);
    evidence_destroy(patch->evidence);
    free(patch->pages);
    free(patch->blocks);
    *patch = (struct patch){0};
}

struct code_list patch_list(const struct patch *patch, uint64_t offset)
{
    size_t first = offset / PAGE;

    if (first >= patch->page_count)
        return (struct code_list){0};
    return (struct code_list){patch->pages + first, patch->page_count - first};
}

void patch_page(uint8_t copy[PAGE], const struct code_page *page)
{
    static const uint8_t xgetbv[XGETBV_LENGTH] = {0x0f, 0x01, 0xd0};

    memcpy(copy, page->bytes, PAGE);
    for (size_t word = 0; word < COUNT_OF(page->sites); word++) {
        for (uint64_t bits = page->sites[word]; bits; bits &= bits - 1) {
            size_t at = word * 64 + (size_t)__builtin_ctzll(bits);
            bool is_xgetbv = at + sizeof(xgetbv) <= PAGE &&
                             memcmp(page->bytes + at, xgetbv, sizeof(xgetbv)) == 0;

            copy[at] = is_xgetbv ? XGETBV_BYTE : TRAPPING_BYTE;
        }
    }
}

/* A page with no FPU instruction is copied too: the file may change, and a copy cannot. */
bool patch_examine(struct patch *patch, uint64_t offset)
{
    uint64_t *known = &patch->pages[offset / PAGE];
    uint64_t *block = &patch->blocks[patch->copies / PER_BLOCK];
    struct code_page page;
    int found = evidence_examine(patch->evidence, offset, &page);

    if (found < 0) {
        errno = ENOMEM;
        return false;
    }
    if (!found) {
        *known = CODE_ASSUMED;
        return true;
    }
    if (!*block && !(*block = vm_take_block(patch->vm)))
        return false;
    *known = *block + patch->copies++ % PER_BLOCK * PAGE;
    patch_page(vm_at(patch->vm, *known), &page);
    return true;
}
