/*
 * Any bytes as a file of code, with its unwind tables and symbols. A page's evidence holds the
 * file's bytes, has FPU instructions for sites, and does not depend on which pages came before it.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vcpu/gate/evidence.h"
#include "vcpu/gate/outline.h"

#define require(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_page(const struct code_page *page, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at < PAGE; at++) {
        struct outline outline;

        require(page->bytes[at] == (at < size ? data[at] : 0));
        if (page->sites[at / 64] >> at % 64 & 1)
            require(at < size && outline_of(NULL, data + at, size - at, &outline) &&
                    outline.uses_fpu);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("code", MFD_CLOEXEC);
    struct evidence *shared = evidence_create(fd);

    require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    for (size_t offset = 0; offset < size; offset += PAGE) {
        struct evidence *own = evidence_create(fd);
        struct code_page page, again;
        int result = evidence_examine(shared, offset, &page);

        require(result >= 0 && evidence_examine(own, offset, &again) == result);
        if (result) {
            require(memcmp(&page, &again, sizeof(page)) == 0);
            check_page(&page, data + offset, size - offset);
        }
        evidence_destroy(own);
    }
    evidence_destroy(shared);
    close(fd);
    return 0;
}
