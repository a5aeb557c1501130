/* brk, mmap and their kin. */
#include <fcntl.h>
#include <sys/mman.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/guest.h"

#define FILE_MAPPINGS_MAX 4096
#define ALL_RIGHTS        (PROT_READ | PROT_WRITE | PROT_EXEC)
#define PROT_SEMAPHORE    0x8
#define LOWEST_ADDRESS    (64 * KIB)
#define USER_END          ((UINT64_C(1) << 47) - PAGE) /* of a Linux process's addresses */
#define LOW_START         (1 * GIB)                    /* MAP_32BIT's range */
#define LOW_END           (2 * GIB)

static void pin_if_code(struct thread *thread, guest_addr start, guest_addr end)
{
    if (memory_any(&thread->guest->memory, start, end, PROT_EXEC))
        guest_pin(thread, "changed the mapping of its code");
}

static long sys_brk(struct thread *thread, const uint64_t *arg)
{
    struct memory *memory = &thread->guest->memory;
    guest_addr old_end = round_up(memory->brk, PAGE), new_end = round_up(arg[0], PAGE);
    const struct region growth = {old_end, new_end, PROT_READ | PROT_WRITE, BACKING_ANONYMOUS};
    bool ok = arg[0] >= memory->brk_start && arg[0] <= memory->space.size / 2;

    if (ok && new_end > old_end) {
        ok = !regions_overlap(&memory->regions, old_end, new_end) &&
             !memory_map(memory, &growth, -1, 0);
    } else if (ok && new_end < old_end) {
        pin_if_code(thread, new_end, old_end);
        ok = !memory_unmap(memory, new_end, old_end);
    }
    if (ok)
        memory->brk = arg[0];
    return (long)memory->brk;
}

/* Each is a mapping of the monitor's too, and Linux gives all guests together some 65,000. */
static bool has_room_for_file(const struct memory *memory)
{
    size_t files = 0;

    FOR_REGIONS (region, &memory->regions, 0, memory->space.size)
        files += region->backing >= BACKING_FILE;
    return files < FILE_MAPPINGS_MAX;
}

/* The host descriptor to map, or -errno. Guests' writes never reach a file through a mapping. */
static int mappable_file(const struct guest *guest, const uint64_t *arg)
{
    const struct file *file = file_get(guest, arg[4]);
    bool shares_writes = (arg[3] & MAP_TYPE) != MAP_PRIVATE && (arg[2] & PROT_WRITE);
    struct stat st;

    if (!file || (file->flags & O_PATH))
        return -EBADF;
    if ((file->flags & O_ACCMODE) == O_WRONLY ||
        (shares_writes && (file->flags & O_ACCMODE) != O_RDWR))
        return -EACCES;
    if (shares_writes || file_stat(guest, file, &st) || !S_ISREG(st.st_mode))
        return -ENODEV;
    if (arg[5] > INT64_MAX - round_up(arg[1], PAGE))
        return -EOVERFLOW;
    if (!has_room_for_file(&guest->memory))
        return -ENOMEM;

    /* A trial, because the real call replaces part of the window and must not fail. */
    int fd = file_host_fd(guest, file);
    void *trial = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, (off_t)arg[5]);

    if (trial == MAP_FAILED)
        return -errno;
    munmap(trial, PAGE);
    return fd;
}

static long choose_address(struct memory *memory, const uint64_t *arg, uint64_t size)
{
    guest_addr hint = round_down(arg[0], PAGE), found;
    bool fits = hint >= LOWEST_ADDRESS && memory_in_window(memory, hint, size);
    bool vacant = fits && !regions_overlap(&memory->regions, hint, hint + size);

    if (arg[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
        if (hint != arg[0])
            return -EINVAL;
        if (!fits)
            return hint < LOWEST_ADDRESS ? -EPERM : -ENOMEM;
        return vacant || !(arg[3] & MAP_FIXED_NOREPLACE) ? (long)hint : -EEXIST;
    }
    if (vacant)
        return (long)hint;
    if (arg[3] & MAP_32BIT)
        found = regions_find_gap(&memory->regions, LOW_START, min_u64(LOW_END, memory->space.size),
                                 size, PAGE);
    else
        found = memory_place(memory, size, (int)arg[2] & ALL_RIGHTS, arg[3] & MAP_STACK);
    return found ? (long)found : -ENOMEM;
}

static long sys_mmap(struct thread *thread, const uint64_t *arg)
{
    struct memory *memory = &thread->guest->memory;
    uint64_t size = round_up(arg[1], PAGE), type = arg[3] & MAP_TYPE;
    bool anonymous = arg[3] & MAP_ANONYMOUS;
    int fd = -1;

    if (arg[5] % PAGE)
        return -EINVAL;
    if (!anonymous && !file_get(thread->guest, arg[4]))
        return -EBADF;
    if (!arg[1] || (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE))
        return -EINVAL;
    if (arg[1] > memory->space.size || (arg[3] & MAP_HUGETLB))
        return -ENOMEM;
    if (!anonymous && (fd = mappable_file(thread->guest, arg)) < 0)
        return fd;

    long start = choose_address(memory, arg, size);

    if (start < 0)
        return start;

    const struct region region = {(guest_addr)start, (guest_addr)start + size,
                                  (int)arg[2] & ALL_RIGHTS,
                                  anonymous             ? BACKING_ANONYMOUS
                                  : type == MAP_PRIVATE ? BACKING_FILE
                                                        : BACKING_SHARED_FILE};

    if (region.rights & PROT_EXEC)
        guest_pin(thread, "mapped executable memory");
    pin_if_code(thread, region.start, region.end);

    int error = memory_map(memory, &region, fd, arg[5]);

    return error ? error : start;
}

static int unmap(struct thread *thread, guest_addr start, guest_addr end)
{
    struct memory *memory = &thread->guest->memory;

    end = min_u64(end, memory->space.size);
    if (start >= end)
        return 0;
    pin_if_code(thread, start, end);
    return memory_unmap(memory, start, end);
}

static long sys_munmap(struct thread *thread, const uint64_t *arg)
{
    if (arg[0] % PAGE || !arg[1] || arg[0] > USER_END || arg[1] > USER_END - arg[0])
        return -EINVAL;
    return unmap(thread, arg[0], arg[0] + round_up(arg[1], PAGE));
}

/* Checks that arguments 0 and 1 are a range that is all mapped, and sets `*end`. */
static int mapped_range(const struct memory *memory, const uint64_t *arg, guest_addr *end)
{
    *end = arg[0] + round_up(arg[1], PAGE);
    if (arg[0] % PAGE)
        return -EINVAL;
    return !arg[1] || (memory_in_window(memory, arg[0], arg[1]) &&
                       regions_cover(&memory->regions, arg[0], *end))
               ? 0
               : -ENOMEM;
}

static long sys_mprotect(struct thread *thread, const uint64_t *arg)
{
    struct memory *memory = &thread->guest->memory;
    int rights = (int)arg[2] & ALL_RIGHTS;
    guest_addr end;

    if (arg[1] && (arg[2] & ~(uint64_t)(ALL_RIGHTS | PROT_SEMAPHORE)))
        return -EINVAL;

    int error = mapped_range(memory, arg, &end);

    if (error || !arg[1])
        return error;
    FOR_REGIONS (region, &memory->regions, arg[0], end) {
        if (region->backing == BACKING_SHARED_FILE && (rights & PROT_WRITE))
            return -EACCES;
        if (!(region->rights & PROT_EXEC) && (rights & PROT_EXEC))
            guest_pin(thread, "made memory executable");
        else if ((region->rights & PROT_EXEC) && (rights & PROT_WRITE))
            guest_pin(thread, "made its code writable");
        else if ((region->rights & PROT_EXEC) && !(rights & PROT_EXEC))
            guest_pin(thread, "changed the mapping of its code");
    }
    return memory_protect(memory, arg[0], end, rights);
}

static long sys_madvise(struct thread *thread, const uint64_t *arg)
{
    struct memory *memory = &thread->guest->memory;
    int advice = (int)arg[2];
    guest_addr end;
    /* The rest are hints, or concern fork() and core dumps. */
    bool known = (advice >= MADV_NORMAL && advice <= MADV_DONTNEED) || advice == MADV_FREE ||
                 (advice >= MADV_DONTFORK && advice <= MADV_PAGEOUT);

    if (!known || arg[1] > UINT64_MAX - PAGE - min_u64(arg[0], UINT64_MAX - PAGE))
        return -EINVAL;

    int error = mapped_range(memory, arg, &end);

    return error || !arg[1] || advice != MADV_DONTNEED ? error
                                                       : memory_discard(memory, arg[0], end);
}

static long sys_msync(struct thread *thread, const uint64_t *arg)
{
    guest_addr end;

    return mapped_range(&thread->guest->memory, arg, &end);
}

/* Moves the range to `to` or, if that is 0, grows it where it is or wherever there is room. */
static long remap(struct thread *thread, guest_addr from, uint64_t old_size, guest_addr to,
                  uint64_t new_size, bool may_move)
{
    struct memory *memory = &thread->guest->memory;
    const struct region *old = regions_from(&memory->regions, from);
    const struct region growth = {from + old_size, from + new_size, old->rights, BACKING_ANONYMOUS};
    int error;

    if (from + old_size > old->end)
        return -EFAULT;
    if (old->backing != BACKING_ANONYMOUS)
        return -ENOMEM;
    pin_if_code(thread, from, from + old_size);
    if (!to && memory_in_window(memory, from, new_size) &&
        !regions_overlap(&memory->regions, growth.start, growth.end)) {
        error = memory_map(memory, &growth, -1, 0);
        return error ? error : (long)from;
    }
    if (!to && may_move)
        to = memory_place(memory, new_size, growth.rights, false);
    if (!to)
        return -ENOMEM;
    pin_if_code(thread, to, to + new_size);
    error = memory_move(memory, from, old_size, to, new_size);
    return error ? error : (long)to;
}

static long sys_mremap(struct thread *thread, const uint64_t *arg)
{
    struct memory *memory = &thread->guest->memory;
    guest_addr from = arg[0], to = arg[4];
    uint64_t old_size = round_up(arg[1], PAGE), new_size = round_up(arg[2], PAGE), flags = arg[3];

    if ((flags & ~(uint64_t)(MREMAP_MAYMOVE | MREMAP_FIXED)) || flags == MREMAP_FIXED ||
        from % PAGE || !old_size || !new_size || new_size > USER_END)
        return -EINVAL;
    if (!memory_in_window(memory, from, old_size) ||
        !regions_overlap(&memory->regions, from, from + 1))
        return -EFAULT;
    if (flags & MREMAP_FIXED) {
        if (to % PAGE || to > USER_END - new_size || (to < from + old_size && from < to + new_size))
            return -EINVAL;
        if (to < LOWEST_ADDRESS || !memory_in_window(memory, to, new_size))
            return -ENOMEM;
        return remap(thread, from, old_size, to, new_size, true);
    }
    if (new_size > old_size)
        return new_size > memory->space.size
                   ? -ENOMEM
                   : remap(thread, from, old_size, 0, new_size, flags & MREMAP_MAYMOVE);

    int error = unmap(thread, from + new_size, from + old_size);

    return error ? error : (long)from;
}

const struct syscall memory_calls[] = {
    {SYS_brk, sys_brk},       {SYS_mmap, sys_mmap},
    {SYS_munmap, sys_munmap}, {SYS_mprotect, sys_mprotect},
    {SYS_mremap, sys_mremap}, {SYS_madvise, sys_madvise},
    {SYS_msync, sys_msync},   {0},
};
