/* Deadlines, in a list that is kept in order. */
#ifndef VMM_TIMER_H
#define VMM_TIMER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "vcpu/clock.h"

static inline uint64_t time_add(uint64_t a, uint64_t b)
{
    return a > NEVER - b ? NEVER : a + b;
}

static inline uint64_t time_left(uint64_t deadline)
{
    uint64_t now = now_ns();

    return deadline > now ? deadline - now : 0;
}

struct timer {
    TAILQ_ENTRY(timer) link;
    struct timer_list *list; /* NULL while it is not set */
    uint64_t deadline;
    void (*ring)(void *owner, uint64_t now);
    void *owner;
};

TAILQ_HEAD(timer_list, timer);

void timer_set(struct timer *timer, struct timer_list *list, uint64_t deadline);
void timer_cancel(struct timer *timer);

/* The first deadline, or NEVER. */
uint64_t timers_next(const struct timer_list *list);

/* Cancels and rings each timer that is due. */
void timers_ring(struct timer_list *list, uint64_t now);

#endif
