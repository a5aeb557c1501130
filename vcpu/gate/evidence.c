#include "vcpu/gate/evidence.h"

#include <stdlib.h>

struct evidence {
    int fd;
};

struct evidence *evidence_create(int fd)
{
    struct evidence *evidence = malloc(sizeof(*evidence));

    if (evidence)
        evidence->fd = fd;
    return evidence;
}

void evidence_destroy(struct evidence *evidence)
{
    free(evidence);
}

/* No rule of evidence is applied yet, so every page stays closed whole. */
int evidence_examine(struct evidence *evidence, uint64_t offset, struct code_page *page)
{
    (void)evidence, (void)offset, (void)page;
    return 0;
}
