#include "vmm/task/timer.h"

#include <stddef.h>

void timer_set(struct timer *timer, struct timer_list *list, uint64_t deadline)
{
    timer_cancel(timer);
    timer->list = list;
    timer->deadline = deadline;

    /* From the back, where a new deadline usually belongs. */
    struct timer *before = TAILQ_LAST(list, timer_list);

    while (before && before->deadline > deadline)
        before = TAILQ_PREV(before, timer_list, link);
    if (before)
        TAILQ_INSERT_AFTER(list, before, timer, link);
    else
        TAILQ_INSERT_HEAD(list, timer, link);
}

void timer_cancel(struct timer *timer)
{
    if (timer->list)
        TAILQ_REMOVE(timer->list, timer, link);
    timer->list = NULL;
}

uint64_t timers_next(const struct timer_list *list)
{
    return TAILQ_EMPTY(list) ? NEVER : TAILQ_FIRST(list)->deadline;
}

void timers_ring(struct timer_list *list, uint64_t now)
{
    for (struct timer *timer; (timer = TAILQ_FIRST(list)) && timer->deadline <= now;) {
        timer_cancel(timer);
        timer->ring(timer->owner, now);
    }
}
