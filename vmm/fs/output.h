/* Guests' output, on its way to the monitor's streams: lines from different guests never mix. */
#ifndef VMM_OUTPUT_H
#define VMM_OUTPUT_H

#include "vmm/mm/access.h"

#define STREAMS       2           /* standard output and standard error */
#define LINE_SIZE_MAX (256 * KIB) /* a longer line may be split by another guest's */

struct guest;

/* What a guest has written since its last newline. */
struct line {
    char *bytes; /* LINE_SIZE_MAX of them, from first use */
    size_t size;
};

struct host_streams {
    bool joined;                       /* both lead to one place */
    bool lost;                         /* the run was stopped with output still to write */
    const struct guest *open[STREAMS]; /* whose line on that stream has no newline yet */
};

void host_streams_init(struct host_streams *streams);

/* `stream` is 1 or 2. Returns the size or -errno. If the host's write fails, the run is cut short.
 */
long output_write(struct guest *guest, int stream, const struct transfer *from);

/* Passes on a last line with no newline, and frees the buffers. */
void output_finish(struct guest *guest);

#endif
