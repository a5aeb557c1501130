/* Running one workload under each policy in turn, and checking that all give the same results. */
#ifndef TOOLS_COMPARE_MEASURE_H
#define TOOLS_COMPARE_MEASURE_H

#include "tools/compare/prices.h"
#include "tools/launch/options.h"

struct plan {
    const struct run_options *options; /* with the workload's guests */
    unsigned runs;                     /* of each policy */
    bool varying_output;               /* so only statuses are checked */
    bool record;                       /* the schedule, for the page */
    struct prices prices;
    /*
     * The guests are the bundled ones, so they get no input, and may decline to run. Otherwise the
     * process enters its sandbox, and can measure nothing more.
     */
    bool bundled;
};

/*
 * Fills a comparison that has its name and policies. Returns 0, or else the command's status after
 * reporting why, or STATUS_SKIPPED. `guest_status` becomes the first that is not 0, if it was 0.
 */
int measure(struct plan *plan, struct comparison *comparison, int *guest_status);

#endif
