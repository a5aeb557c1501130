#include "vcpu/gate/patch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "vcpu/gate/leaks.h"

#define CODE_MAX (4 * GIB) /* code that lies further into a file stays closed whole */

/* A block holds this many copies, and then a bit for each of their bytes, which is set at a site.
 */
#define PER_BLOCK (BLOCK / (PAGE + PAGE / 8))

bool patch_create(struct patch *patch, struct vm *vm, enum patches patches, int fd,
                  uint64_t file_size)
{
    size_t count = round_up(min_u64(file_size, CODE_MAX), PAGE) / PAGE;

    *patch = (struct patch){.vm = vm,
                            .patches = patches,
                            .fd = fd,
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

struct code_list patch_list(struct patch *patch, uint64_t offset, uint64_t size)
{
    size_t first = offset / PAGE, end = min_u64(first + size / PAGE, patch->page_count);

    if (first >= patch->page_count)
        return (struct code_list){0};
    /* A page that fails stays unexamined, and its scan exit reports why. */
    for (size_t i = first; patch->patches == PATCHES_LEAKS && i < end; i++)
        if (patch->pages[i] == CODE_UNEXAMINED)
            patch_examine(patch, i * PAGE);
    return (struct code_list){patch->pages + first, end - first};
}

static uint8_t *site_bits(const struct vm *vm, uint64_t physical)
{
    return vm_at(vm, round_down(physical, BLOCK) + PER_BLOCK * PAGE + physical % BLOCK / 8);
}

uint8_t patch_site_at(const struct paging *paging, uint64_t address)
{
    const uint8_t *copy;

    if (paging_code_at(paging, address, &copy) != CODE_COPIED)
        return 0;

    const uint8_t *bits = site_bits(paging->vm, (uint64_t)(copy - paging->vm->memory));

    return *bits >> address % 8 & 1 ? *copy : 0;
}

void patch_page(const struct vm *vm, uint64_t physical, const struct code_page *page)
{
    static const uint8_t xgetbv[XGETBV_LENGTH] = {0x0f, 0x01, 0xd0};
    const uint8_t trapping = vm->host->steps_past_out ? OUTPUT_BYTE : INVALID_BYTE;
    uint8_t *copy = memcpy(vm_at(vm, physical), page->bytes, PAGE);

    memcpy(site_bits(vm, physical), page->sites, sizeof(page->sites));
    for (size_t word = 0; word < COUNT_OF(page->sites); word++) {
        for (uint64_t bits = page->sites[word]; bits; bits &= bits - 1) {
            size_t at = word * 64 + (size_t)__builtin_ctzll(bits);
            bool is_xgetbv = at + sizeof(xgetbv) <= PAGE &&
                             memcmp(page->bytes + at, xgetbv, sizeof(xgetbv)) == 0;

            copy[at] = is_xgetbv ? XGETBV_BYTE : trapping;
        }
    }
}

/* A page with no FPU instruction is copied too: the file may change, and a copy cannot. */
bool patch_examine(struct patch *patch, uint64_t offset)
{
    uint64_t *known = &patch->pages[offset / PAGE];
    uint64_t *block = &patch->blocks[patch->copies / PER_BLOCK];
    struct code_page page;
    int found = patch->patches == PATCHES_LEAKS
                    ? leaks_examine(patch->evidence, patch->fd, offset, &page)
                    : evidence_examine(patch->evidence, offset, &page);

    if (found < 0) {
        errno = ENOMEM;
        return false;
    }
    if (!found || found == LEAKS_NONE) {
        *known = found ? CODE_NONE : CODE_ASSUMED;
        return true;
    }
    if (!*block && !(*block = vm_take_block(patch->vm)))
        return false;
    *known = *block + patch->copies++ % PER_BLOCK * PAGE;
    patch_page(patch->vm, *known, &page);
    return true;
}
