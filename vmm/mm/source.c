#include "vmm/mm/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Evidence is kept for this many files that nobody maps. Each takes a descriptor. */
#define IDLE_SOURCES_MAX 256

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool source_is_file(const struct source *source, dev_t device, ino_t inode)
{
    return source->stat.st_dev == device && source->stat.st_ino == inode;
}

bool source_is_unchanged(const struct source *source)
{
    struct stat now;

    return fstat(source->fd, &now) == 0 && is_same(&now, &source->stat);
}

uint64_t source_size(const struct source *source)
{
    struct stat now;

    return fstat(source->fd, &now) ? 0 : round_up((uint64_t)now.st_size, PAGE);
}

static void destroy(struct source *source)
{
    TAILQ_REMOVE(&source->memory->sources, source, link);
    if (source->budget)
        budget_refund(source->budget, (uint64_t)source->stat.st_size);
    patch_destroy(&source->patch);
    close(source->fd);
    free(source->path);
    free(source);
}

/* Takes `fd`, which may be -1 with errno set. */
static struct source *add(struct memory *memory, int fd, const char *path, bool writable)
{
    struct source *source = fd < 0 ? NULL : malloc(sizeof(*source));

    if (!source) {
        if (fd >= 0)
            close(fd);
        errno = ENOMEM;
        return NULL;
    }
    *source = (struct source){.memory = memory, .holds = 1, .fd = fd, .writable = writable};
    TAILQ_INSERT_TAIL(&memory->sources, source, link);
    if (fstat(fd, &source->stat) == 0 && (!path || (source->path = strdup(path))))
        return source;
    destroy(source);
    errno = ENOMEM;
    return NULL;
}

struct source *source_open(struct memory *memory, int fd, const char *path, bool writable)
{
    struct source *source;
    struct stat st;

    if (fstat(fd, &st))
        return NULL;
    TAILQ_FOREACH (source, &memory->sources, link) {
        /* One that is written through mappings has no evidence, which its changes would outdate. */
        if (source->writable == writable &&
            (writable ? source_is_file(source, st.st_dev, st.st_ino)
                      : !source->distrusted && is_same(&source->stat, &st))) {
            source_hold(source, 1);
            return source;
        }
    }
    return add(memory, fcntl(fd, F_DUPFD_CLOEXEC, 0), path, writable);
}

struct source *source_create(struct memory *memory, struct budget *budget, uint64_t size)
{
    errno = ENOMEM;
    if (!budget_charge(budget, size))
        return NULL;

    int fd = memfd_create("fpuvm-shared", MFD_CLOEXEC);

    if (fd >= 0 && ftruncate(fd, (off_t)size)) {
        close(fd);
        fd = -1;
    }

    struct source *source = add(memory, fd, NULL, true);

    if (source)
        source->budget = budget;
    else
        budget_refund(budget, size);
    return source;
}

bool source_take_charge(struct memory *memory, const struct stat *file, struct budget *budget,
                        uint64_t size)
{
    struct source *source;

    TAILQ_FOREACH (source, &memory->sources, link) {
        if (source->writable && source_is_file(source, file->st_dev, file->st_ino)) {
            source->budget = budget;
            source->stat.st_size = (off_t)size;
            return true;
        }
    }
    return false;
}

void source_hold(struct source *source, uint64_t holds)
{
    if (!source)
        return;
    source->memory->idle_sources -= !source->holds;
    source->holds += holds;
}

void source_release(struct source *source, uint64_t holds)
{
    if (!source || (source->holds -= holds))
        return;

    struct memory *memory = source->memory;

    if (!source->examined || source->distrusted) {
        destroy(source);
        return;
    }
    TAILQ_REMOVE(&memory->sources, source, link);
    TAILQ_INSERT_TAIL(&memory->sources, source, link);
    memory->idle_sources++;
    sources_trim(memory, IDLE_SOURCES_MAX);
}

void sources_trim(struct memory *memory, size_t kept)
{
    for (struct source *source = TAILQ_FIRST(&memory->sources), *next; memory->idle_sources > kept;
         source = next) {
        next = TAILQ_NEXT(source, link);
        if (!source->holds) {
            memory->idle_sources--;
            destroy(source);
        }
    }
}

bool source_prepare_code(struct source *source)
{
    struct memory *memory = source->memory;
    const struct source *other;

    if (memory->patches == PATCHES_NONE || source->patch.pages || source->distrusted)
        return true;
    TAILQ_FOREACH (other, &memory->sources, link)
        if (other->writable && source_is_file(other, source->stat.st_dev, source->stat.st_ino))
            source->distrusted = true;
    if (source->distrusted ||
        patch_create(&source->patch, memory->vm, memory->patches, source->fd, source_size(source)))
        return true;
    patch_destroy(&source->patch);
    return false;
}
