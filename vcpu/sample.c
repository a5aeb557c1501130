#include "vcpu/sample.h"

#include <stdlib.h>

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static double quantile(const double *sorted, size_t count, double fraction)
{
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    size_t above = below + 1 < count ? below + 1 : below;

    return sorted[below] + (sorted[above] - sorted[below]) * (position - (double)below);
}

struct summary summarize(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), ascending);
    return (struct summary){values[0], quantile(values, count, 0.25), quantile(values, count, 0.5),
                            quantile(values, count, 0.75), values[count - 1]};
}
