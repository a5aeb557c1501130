/* Times and masks, as calls that can wait pass them. Times are nanoseconds, and saturate at NEVER.
 */
#ifndef VMM_SYS_WAITING_H
#define VMM_SYS_WAITING_H

#include "vmm/sys/syscall.h"
#include "vmm/vdso/vdso.h"

#define TIMESPEC_UNIT UINT64_C(1)
#define TIMEVAL_UNIT  MICROSECOND

/* What a clock that is no CPU clock reads for the guest. */
static inline uint64_t guest_time(const struct thread *thread, clockid_t clock)
{
    return vdso_read(thread->commons->vdso, clock);
}

int get_time(struct thread *thread, guest_addr from, uint64_t unit, uint64_t *ns);
int put_time(struct thread *thread, guest_addr to, uint64_t unit, uint64_t ns);

/* Set the call's deadline, unless it is resumed or `from` is 0: from now, or as `clock` will read.
 */
int call_set_timeout(struct thread *thread, guest_addr from, uint64_t unit);
int call_set_deadline(struct thread *thread, guest_addr from, clockid_t clock);

/* Swaps in a signal mask until the call ends, unless it is resumed or `from` is 0. */
int call_set_mask(struct thread *thread, guest_addr from, uint64_t size);

#endif
