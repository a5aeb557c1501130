/* The calls on a range that is already mapped. */
#include <sys/mman.h>

#include "vmm/sys/syscall.h"

#define PROT_SEMAPHORE 0x8

/* Older headers lack these. */
enum {
    ADVICE_POPULATE_READ = 22,
    ADVICE_POPULATE_WRITE,
};

/* Checks that a range is all mapped, and sets `*end`. */
static int mapped_range(const struct space *space, guest_addr start, uint64_t length,
                        guest_addr *end)
{
    *end = start + round_up(length, PAGE);
    if (start % PAGE)
        return -EINVAL;
    return !length || (is_user_range(start, length) && regions_cover(&space->regions, start, *end))
               ? 0
               : -ENOMEM;
}

SYSCALL(mprotect, guest_addr start, uint64_t length, uint64_t rights)
{
    struct space *space = thread->space;
    guest_addr end;

    /* A library that needs an executable stack makes ld.so ask for this. */
    if ((rights & PROT_GROWSDOWN) && start >= space->landmarks.stack_bottom && start < STACK_TOP &&
        !(start % PAGE) && length && is_user_range(start, length)) {
        length += start - space->landmarks.stack_bottom;
        start = space->landmarks.stack_bottom;
        rights &= ~(uint64_t)PROT_GROWSDOWN;
    }
    if (length && (rights & ~(uint64_t)(ALL_RIGHTS | PROT_SEMAPHORE)))
        return -EINVAL;

    int error = mapped_range(space, start, length, &end);

    return error || !length ? error : space_protect(space, start, end, (int)rights & ALL_RIGHTS);
}

static bool is_anonymous(const struct space *space, guest_addr start, guest_addr end)
{
    FOR_REGIONS (region, &space->regions, start, end)
        if (region->source)
            return false;
    return true;
}

static long populate(struct space *space, guest_addr start, guest_addr end, int advice)
{
    if (guest_check(space, start, end - start,
                    advice == ADVICE_POPULATE_READ ? PROT_READ : PROT_WRITE))
        return -EINVAL;
    /* A host that is too old to do it leaves the work to the first touch. */
    return paging_advise(&space->paging, start, end, advice) || errno == EINVAL ? 0 : -errno;
}

static long advise(struct space *space, guest_addr start, guest_addr end, int advice)
{
    switch (advice) {
    case MADV_DONTNEED:
        return space_discard(space, start, end);
    case MADV_DONTFORK:
    case MADV_DOFORK:
        return space_set_flag(space, start, end, REGION_DONT_FORK, advice == MADV_DONTFORK);
    case MADV_WIPEONFORK:
    case MADV_KEEPONFORK:
        if (advice == MADV_WIPEONFORK && !is_anonymous(space, start, end))
            return -EINVAL;
        return space_set_flag(space, start, end, REGION_WIPE_ON_FORK, advice == MADV_WIPEONFORK);
    case ADVICE_POPULATE_READ:
    case ADVICE_POPULATE_WRITE:
        return populate(space, start, end, advice);
    default:
        return 0; /* the rest are hints, or concern core dumps */
    }
}

SYSCALL(madvise, guest_addr start, uint64_t length, int advice)
{
    static const char *const names[] = {
        NAMED(MADV_REMOVE),   [24] = "MADV_DONTNEED_LOCKED", [25] = "MADV_COLLAPSE",
        NAMED(MADV_HWPOISON), [102] = "MADV_GUARD_INSTALL",  [103] = "MADV_GUARD_REMOVE"};
    guest_addr end;

    if ((advice < MADV_NORMAL || advice > MADV_DONTNEED) && advice != MADV_FREE &&
        (advice < MADV_DONTFORK || advice > ADVICE_POPULATE_WRITE))
        return call_refuse(thread, -EINVAL, (uint32_t)advice, names, COUNT_OF(names));
    if (length > UINT64_MAX - PAGE - min_u64(start, UINT64_MAX - PAGE))
        return -EINVAL;

    int error = mapped_range(thread->space, start, length, &end);

    return error || !length ? error : advise(thread->space, start, end, advice);
}

/* Others see a shared mapping's changes at once. It does not wait for the disk: fsync() does. */
SYSCALL(msync, guest_addr start, uint64_t length)
{
    guest_addr end;

    return mapped_range(thread->space, start, length, &end);
}

/* Accepted, and not followed: the host may still swap a guest's pages out. */
SYSCALL(mlock, guest_addr start, uint64_t length)
{
    return length > USER_END ? -ENOMEM
                             : sys_msync(thread, round_down(start, PAGE), length + start % PAGE);
}

/* Linux's answer on a processor with no protection keys, which is what a guest is shown. */
SYSCALL0(pkey_alloc)
{
    return -ENOSPC;
}

const struct syscall page_calls[] = {
    CALL(mprotect),          CALL(madvise),    CALL(msync), CALL(mlock),
    CALL_AS(munlock, mlock), CALL(pkey_alloc), {0},
};
