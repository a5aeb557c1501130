/* What the subcommands share: messages, exit statuses and option parsing. */
#ifndef TOOLS_CLI_CLI_H
#define TOOLS_CLI_CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vfpu/policy.h>

#include "fpu/core/count_of.h"

/* As with timeout(1) and env(1). */
enum status {
    STATUS_TIMEOUT = 124,
    STATUS_FAILED = 125, /* a usage error, or a failure of fpuvm itself */
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
};

struct option_spec {
    int id;            /* positive */
    const char *name;  /* "--policy" or "-n" */
    const char *value; /* its name in the help; NULL for an option that takes none */
    const char *help;
};

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    const char *details; /* closes the help; may be NULL */
    /* Up to two tables, so that commands can share one. Each ends with a row of zeros. */
    const struct option_spec *options[2];
    int (*main)(int argc, char **argv); /* argv[0] is the command's name; returns the status */
};

/* Start it as {command, argv + 1}. */
struct cli_parser {
    const struct command *command;
    char **next;       /* the argument that comes next */
    const char *name;  /* of the option just returned */
    const char *value; /* of the option or operand just returned */
    bool literal;      /* "--" has been seen */
};

enum {
    CLI_END = 0,
    CLI_OPERAND = -1,
    CLI_ERROR = -2, /* already reported */
};

/* Returns the next option's id, or one of the above. Answers --help and --version, and exits. */
int cli_next(struct cli_parser *parser);

/* Prints "fpuvm: MESSAGE" on standard error, and returns STATUS_FAILED. */
int cli_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Flushes standard output. Returns `status`, or STATUS_FAILED if output was lost. */
int cli_finish(int status);

/* These read the value of the option just returned. They report a bad one, and return false. */
bool cli_count(const struct cli_parser *parser, uint64_t least, uint64_t most, uint64_t *count);
bool cli_size(const struct cli_parser *parser, uint64_t *bytes);
bool cli_time(const struct cli_parser *parser, uint64_t *ns);
/* `names` ends with NULL. */
bool cli_choice(const struct cli_parser *parser, const char *const *names, unsigned *index);

#define CLI_POLICY_NAME_MAX 160
#define CLI_POLICIES_MAX    32

struct named_policy {
    char name[CLI_POLICY_NAME_MAX]; /* as it was typed */
    struct vfpu_policy policy;
};

struct policy_list {
    struct named_policy items[CLI_POLICIES_MAX];
    size_t count;
};

/* Adds the policies in `text`, which has commas between them. Reports a bad one. */
bool cli_policies(const char *text, struct policy_list *list);

/* Adds every named policy. */
void cli_all_policies(struct policy_list *list);

#endif
