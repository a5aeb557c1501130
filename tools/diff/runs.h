/* The runs in a file of `run --report` or of `compare --format json`, from any release. */
#ifndef TOOLS_DIFF_RUNS_H
#define TOOLS_DIFF_RUNS_H

#include <jansson.h>
#include <stdbool.h>

struct runs {
    const char *name; /* of the file, for messages */
    bool compared;    /* it is compare's */
    json_t *reports;  /* an array, never empty */
};

/* "-" is standard input. Reports a file that is damaged or of another kind. */
bool runs_read(struct runs *runs, const char *path);

/* Also for zeros, and after a failure. */
void runs_free(struct runs *runs);

/* The report of the same workload and policy as `other`'s at `index`, or NULL. */
const json_t *runs_match(const struct runs *runs, const struct runs *other, size_t index);

/* A report's member as text, or "". */
const char *run_text(const json_t *report, const char *key);

#endif
