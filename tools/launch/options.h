/* The options and guests that `run` and `compare` share. Each function reports its own errors. */
#ifndef TOOLS_LAUNCH_OPTIONS_H
#define TOOLS_LAUNCH_OPTIONS_H

#include "tools/cli/cli.h"
#include "vmm/machine.h"

/* A command's own options take ids from here on. */
#define OPTION_OWN 100

extern const struct option_spec machine_options[];

struct run_options {
    struct machine_config config; /* all but `needs_gate`; points into what follows */
    uint64_t timeout_ns;          /* 0 for none */
    bool quiet;
    uint64_t copies; /* from -n, for the next guest */
    struct shared_dir dirs[DIRS_MAX];
    char **env;
    size_t env_count;
    char **words; /* the guests' arguments, with NULL in place of each ":" */
    char ***guests;
};

/* It must not move afterwards. Release it with run_options_free(). */
void run_options_init(struct run_options *options);
void run_options_free(struct run_options *options);

/* Takes the option of machine_options that cli_next() has just returned. False for any other id. */
bool run_options_take(struct run_options *options, const struct cli_parser *parser, int id);

/*
 * Reads `PROGRAM [ARG...] [: [-n COPIES] PROGRAM [ARG...]]...` from `words`, which ends with NULL
 * and may start with -n too, in place of any guests read before. The strings must outlive the
 * options.
 */
bool run_options_guests(struct run_options *options, char *const *words);

#endif
