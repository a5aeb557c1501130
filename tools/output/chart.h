/* Charts as SVG, for a page or for a file of their own. Any text may be passed. */
#ifndef TOOLS_OUTPUT_CHART_H
#define TOOLS_OUTPUT_CHART_H

#include <stddef.h>
#include <stdio.h>

#include "vcpu/sample.h"

struct series {
    const char *name;
    const double *values;
};

/* A bar for each series, with a part for each of the `part_count` names in `parts`. */
void chart_bars(FILE *out, const char *title, const char *const *parts, size_t part_count,
                const struct series *bars, size_t count);

struct spread {
    const char *name;
    struct summary summary;
};

/* A box from quartile to quartile for each, with whiskers to the extremes. */
void chart_spreads(FILE *out, const char *title, const struct spread *spreads, size_t count);

struct plot {
    const char *title, *x_title, *y_title;
    const double *x; /* ascending, above 0, and drawn on a logarithmic scale */
    size_t points;   /* at least 2 */
    double y_most;   /* lines leave the chart here */
    double mark;     /* an x to point out */
    const char *mark_name;
    const struct series *floor; /* the area below it is shaded */
};

void chart_lines(FILE *out, const struct plot *plot, const struct series *lines, size_t count);

struct shade {
    const char *name, *colour;
};

struct strip {
    const char *name;
    const unsigned char *cells; /* each an index into the shades, or STRIP_BLANK */
};

#define STRIP_BLANK 255

/* Rows of `length` cells. */
void chart_strips(FILE *out, const char *title, const struct shade *shades, size_t shade_count,
                  const struct strip *strips, size_t count, size_t length);

#endif
