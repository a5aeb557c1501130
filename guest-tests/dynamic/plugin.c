/* A shared object. Its two functions lie on pages of their own, so that a test can cut one off. */
#include <sched.h>

double plugin_sum(int rounds);
int plugin_far(void);

__attribute__((aligned(4096))) double plugin_sum(int rounds)
{
    double sum = 0;

    for (int i = 1; i <= rounds; i++) {
        sum += 1.0 / i;
        sched_yield();
    }
    return sum;
}

__attribute__((aligned(4096))) int plugin_far(void)
{
    return 7;
}
