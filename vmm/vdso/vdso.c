#include "vmm/vdso/vdso.h"

#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include "vcpu/kvm/tsc.h"
#include "vmm/vdso/page.h"

#define STEER_EVERY MILLISECOND
#define RATE_AFTER  (100 * MILLISECOND) /* from then on, our measure of the rate beats KVM's */
#define CATCH_UP    SECOND /* a clock that is ahead slows down to be level in this time */
#define LEAD_MAX    (CATCH_UP / 2000) /* but by no more than NTP would */
#define STEP_MIN    MILLISECOND       /* a smaller change between two host clocks is only noise */
#define LOOK_TRIES  3

static const unsigned char code[] = {
#include "vdso_code.h" /* made by the build, from code.S */
};

_Static_assert(sizeof(code) <= PAGE, "the page of data follows");
_Static_assert(offsetof(struct vdso_page, ticks) == PAGE_TICKS &&
                   offsetof(struct vdso_page, ns) == PAGE_NS &&
                   offsetof(struct vdso_page, rate) == PAGE_RATE &&
                   offsetof(struct vdso_page, offsets) == PAGE_OFFSETS,
               "code.S uses these offsets");

__extension__ typedef unsigned __int128 wide;

static uint64_t read_ticks(void)
{
    _mm_lfence();
    return __rdtsc();
}

static uint64_t ns_at(const struct vdso_page *page, uint64_t ticks)
{
    return page->ns +
           (uint64_t)((wide)(ticks - min_u64(ticks, page->ticks)) * page->rate >> RATE_SHIFT);
}

/* A host clock and the counter at one moment. The host may interrupt a try, so the briefest wins.
 */
static uint64_t look_at(clockid_t clock, uint64_t *ticks)
{
    uint64_t ns = 0, briefest = UINT64_MAX;

    for (int i = 0; i < LOOK_TRIES; i++) {
        uint64_t before = read_ticks(), reading = clock_ns(clock), took = read_ticks() - before;

        if (took < briefest) {
            briefest = took;
            ns = reading;
            *ticks = before + took / 2;
        }
    }
    return ns;
}

/* Notices that a host clock was set, or that the host slept. */
static void follow(struct vdso *vdso, clockid_t clock, uint64_t ticks, uint64_t monotonic)
{
    const struct vdso_page host = {.ticks = ticks, .ns = monotonic, .rate = vdso->rate};
    uint64_t *offset = &vdso->page->offsets[clock], ns = look_at(clock, &ticks);
    uint64_t found = ns - ns_at(&host, ticks);

    if (found - *offset + STEP_MIN > 2 * STEP_MIN)
        *offset = found;
}

static void steer(struct vdso *vdso, bool is_first)
{
    struct vdso_page *page = vdso->page;
    uint64_t ticks = 0;

    /* A full fence: whoever still finds the old sequence has read the counter before we do. */
    page->sequence++;

    uint64_t host = look_at(CLOCK_MONOTONIC, &ticks), own = max_u64(ns_at(page, ticks), host);

    if (is_first) {
        vdso->first_ticks = ticks;
        vdso->first_ns = host;
        follow(vdso, CLOCK_MONOTONIC_RAW, ticks, host);
    } else if (host - vdso->first_ns >= RATE_AFTER && ticks > vdso->first_ticks) {
        vdso->rate =
            (uint64_t)(((wide)(host - vdso->first_ns) << RATE_SHIFT) / (ticks - vdso->first_ticks));
    }
    page->ticks = ticks;
    page->ns = own;
    page->rate = vdso->rate - vdso->rate * min_u64(own - host, LEAD_MAX) / CATCH_UP;
    if (is_first || host / RATE_AFTER != vdso->steered_ns / RATE_AFTER) {
        follow(vdso, CLOCK_REALTIME, ticks, host);
        follow(vdso, CLOCK_BOOTTIME, ticks, host);
        follow(vdso, CLOCK_TAI, ticks, host);
        page->offsets[CLOCK_REALTIME_COARSE] = page->offsets[CLOCK_REALTIME];
    }
    page->sequence++;
    vdso->steered_ns = host;
}

void vdso_steer(struct vdso *vdso, uint64_t now)
{
    if (vdso->page && now >= vdso->steered_ns + STEER_EVERY)
        steer(vdso, false);
}

uint64_t vdso_read(struct vdso *vdso, clockid_t clock)
{
    if (!vdso->page)
        return clock_ns(clock);
    vdso_steer(vdso, now_ns());
    return ns_at(vdso->page, read_ticks()) + vdso->page->offsets[clock];
}

bool vdso_create(struct vdso *vdso, struct memory *memory, const struct vcpu *vcpus, unsigned count,
                 struct failure *failure)
{
    uint64_t khz = tsc_share(vcpus[0].fd);

    for (unsigned i = 1; khz && i < count; i++)
        khz = tsc_share(vcpus[i].fd);
    if (!khz)
        return true;

    int fd = memfd_create("fpuvm-vdso", MFD_CLOEXEC);
    void *page = MAP_FAILED;

    if (fd >= 0 && ftruncate(fd, VDSO_SIZE) == 0 &&
        pwrite(fd, code, sizeof(code), 0) == sizeof(code) &&
        (vdso->source = source_open(memory, fd, "[vdso]", false)))
        page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, PAGE);
    if (page == MAP_FAILED)
        failure_set(failure, FAILURE_MONITOR, "cannot make the vDSO: %m");
    if (fd >= 0)
        close(fd);
    if (page == MAP_FAILED)
        return false;
    vdso->page = page;
    vdso->rate = (MILLISECOND << RATE_SHIFT) / khz;
    steer(vdso, true);
    return true;
}

void vdso_destroy(struct vdso *vdso)
{
    if (vdso->page)
        munmap(vdso->page, PAGE);
    source_release(vdso->source, 1);
}

int vdso_map(const struct vdso *vdso, struct space *space)
{
    const struct region region = {VDSO_START, VDSO_START + VDSO_SIZE, PROT_READ | PROT_EXEC,
                                  .flags = REGION_READ_ONLY, .source = vdso->source};

    return vdso->page ? space_map(space, &region) : 0;
}
