/* Summaries of repeated measurements. */
#ifndef VCPU_SAMPLE_H
#define VCPU_SAMPLE_H

#include <stddef.h>

struct summary {
    double min, lower_quartile, median, upper_quartile, max;
};

/* Sorts `values`, of which there is at least one. */
struct summary summarize(double *values, size_t count);

#endif
