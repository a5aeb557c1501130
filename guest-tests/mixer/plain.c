/* An ordinary program, for each linker to pad in its own way. Only its first and last lines use the
 * FPU. */
#include <math.h>
#include <sched.h>
#include <stdio.h>

#define YIELDS 1000

int main(int argc, char **argv)
{
    volatile double before = sin(argc);

    (void)argv;
    for (int i = 0; i < YIELDS; i++)
        sched_yield();
    printf("%.12f\n", cos(before));
}
