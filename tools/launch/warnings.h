/* What makes a run's counts a poor guide to choosing a policy, found in its report. */
#ifndef TOOLS_LAUNCH_WARNINGS_H
#define TOOLS_LAUNCH_WARNINGS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum flaw {
    FLAW_CUT_SHORT = 1 << 0,
    FLAW_FAILED = 1 << 1,
    FLAW_ENOSYS = 1 << 2,
    FLAW_PINNED = 1 << 3,
    FLAW_ASSUMED = 1 << 4,
    FLAW_FEW_SWITCHES = 1 << 5,
    /* Only a trace has these. */
    FLAW_RECORDED = 1 << 6,
    FLAW_COLUMN = 1 << 7,
};

/* Starts as zeros. */
struct warnings {
    json_t *sentences; /* an array, or NULL while there is none */
    unsigned flaws;    /* with any, no advice is given */
    bool failed;       /* memory ran out */
};

/* A `flaw` of 0 is only worth knowing. */
void warnings_add(struct warnings *warnings, unsigned flaw, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/*
 * Looks for the flaws in `wanted`, in a report of any release. With FLAW_ENOSYS it also tells of
 * unsupported commands, and of a refused path or memory that may be why a guest failed.
 */
void warn_of_report(struct warnings *warnings, const json_t *report, unsigned wanted);

void warn_of_switches(struct warnings *warnings, double switches, size_t guests);

/* "No advice, because ...", as a line. */
void warnings_explain(const struct warnings *warnings, FILE *out);

/* A new array, or NULL. */
json_t *warnings_to_json(const struct warnings *warnings);

/* All of them on one line. The caller frees it. NULL if memory runs out. */
char *warnings_to_line(const struct warnings *warnings);

void warnings_free(struct warnings *warnings);

#define GUEST_NAME_SHORT 48

/* Writes at most `length` bytes of a guest's or a process's command, and no folder. */
void print_argv(const json_t *argv, size_t length, FILE *out);

/* "guest 2 (yield 20)", with at most `length` bytes of the command. The caller frees it. Or NULL.
 */
char *report_guest_name(const json_t *report, size_t guest, size_t length);

#endif
