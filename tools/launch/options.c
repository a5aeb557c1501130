#include "tools/launch/options.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SLICE  (4 * MILLISECOND)
#define DEFAULT_MEMORY (1 * GIB)
#define MEMORY_MIN     (64 * KIB)

enum {
    OPTION_COPIES = 1,
    OPTION_GATE,
    OPTION_ISOLATE,
    OPTION_FEATURES,
    OPTION_VCPUS,
    OPTION_AFFINITY,
    OPTION_SLICE,
    OPTION_MEMORY,
    OPTION_STACK,
    OPTION_VDSO,
    OPTION_TIMEOUT,
    OPTION_ENV,
    OPTION_DIR,
    OPTION_QUIET,
};

const struct option_spec machine_options[] = {
    {OPTION_COPIES, "-n", "COPIES", "run this many copies of the next program"},
    {OPTION_GATE, "--gate", "GATE", "how FPU use traps: auto (default), ts or patch"},
    {OPTION_ISOLATE, "--isolate", NULL, "give each guest a trust domain of its own"},
    {OPTION_FEATURES, "--features", "SET", "narrow what guests see to sse, avx2 or avx512"},
    {OPTION_VCPUS, "--vcpus", "N", "how many vCPUs the guests share (1)"},
    {OPTION_AFFINITY, "--affinity", "on|off", "keep a context near its live FPU state (on)"},
    {OPTION_SLICE, "--slice", "TIME", "a context's turn (4ms); 0 for no timer, and exact counts"},
    {OPTION_MEMORY, "--memory", "SIZE", "each guest's writable memory (1G)"},
    {OPTION_STACK, "--stack", "SIZE", "the stack of a program's first thread (8M)"},
    {OPTION_VDSO, "--vdso", "on|off", "let guests read clocks with no system call (on)"},
    {OPTION_TIMEOUT, "--timeout", "TIME", "cut a run short after this long"},
    {OPTION_ENV, "--env", "NAME[=VALUE]", "give guests a variable; without a value, ours"},
    {OPTION_DIR, "--dir", "DIR[:rw]", "let guests read a folder, or with :rw change it"},
    {OPTION_QUIET, "--quiet", NULL, "print no summary and no progress"},
    {0},
};

void run_options_init(struct run_options *options)
{
    static char *const no_variables[] = {NULL};

    *options = (struct run_options){
        .config = {.env = no_variables,
                   .dirs = options->dirs,
                   .gate = GATE_AUTO,
                   .features = FEATURES_HOST,
                   .vcpus = 1,
                   .slice_ns = DEFAULT_SLICE,
                   .memory = DEFAULT_MEMORY,
                   .affinity = true},
        .copies = 1,
    };
}

void run_options_free(struct run_options *options)
{
    for (size_t i = 0; i < options->config.dir_count; i++)
        free((char *)options->dirs[i].path);
    free(options->env);
    free(options->words);
    free(options->guests);
}

#define refuse(...) (cli_error(__VA_ARGS__), false)

/* The index of the variable that `setting` names, or that of the list's closing NULL. */
static size_t find_variable(char *const *list, const char *setting)
{
    size_t length = strcspn(setting, "="), i = 0;

    while (list[i] && (strncmp(list[i], setting, length) != 0 || list[i][length] != '='))
        i++;
    return i;
}

static bool add_variable(struct run_options *options, const char *setting)
{
    extern char **environ;
    const char *whole = strchr(setting, '=') ? setting : environ[find_variable(environ, setting)];

    if (!*setting || *setting == '=')
        return refuse("--env: '%s' has no name; write NAME=VALUE", setting);
    if (!whole)
        return refuse("--env: %s is not set here; write %s=VALUE", setting, setting);

    size_t index = find_variable(options->config.env, whole);
    char **env = reallocarray(options->env, options->env_count + 2, sizeof(*env));

    if (!env)
        return refuse("out of memory");
    options->config.env = options->env = env;
    env[index] = (char *)whole;
    options->env_count += index == options->env_count;
    env[options->env_count] = NULL;
    return true;
}

static bool add_dir(struct run_options *options, const char *text)
{
    const char *colon = strrchr(text, ':');
    bool writable = colon && strcmp(colon, ":rw") == 0;
    bool has_mode = writable || (colon && strcmp(colon, ":ro") == 0);

    if (options->config.dir_count == DIRS_MAX)
        return refuse("--dir: the limit is %d folders", DIRS_MAX);

    char *path = strndup(text, has_mode ? (size_t)(colon - text) : strlen(text));

    if (!path)
        return refuse("out of memory");
    options->dirs[options->config.dir_count++] = (struct shared_dir){path, writable};
    return true;
}

static bool take_slice(struct machine_config *config, const struct cli_parser *parser)
{
    if (!cli_time(parser, &config->slice_ns))
        return false;
    return !config->slice_ns || config->slice_ns >= SLICE_MIN ||
           refuse("--slice %s: the shortest slice is %" PRIu64 "us; 0 means no timer",
                  parser->value, SLICE_MIN / MICROSECOND);
}

/* As with timeout(1), a bare number is seconds. */
static bool take_timeout(struct run_options *options, const struct cli_parser *parser)
{
    struct cli_parser with_unit = *parser;
    char text[32];

    if (*parser->value && !parser->value[strspn(parser->value, "0123456789.")] &&
        snprintf(text, sizeof(text), "%ss", parser->value) < (int)sizeof(text))
        with_unit.value = text;
    return cli_time(&with_unit, &options->timeout_ns);
}

static bool take_size(const struct cli_parser *parser, uint64_t most, uint64_t *size)
{
    if (!cli_size(parser, size))
        return false;
    return (*size >= MEMORY_MIN && *size <= most) ||
           refuse("%s %s: the limits are %" PRIu64 "K and %" PRIu64 "G", parser->name,
                  parser->value, MEMORY_MIN / KIB, most / GIB);
}

bool run_options_take(struct run_options *options, const struct cli_parser *parser, int id)
{
    const char *const gates[] = {gate_names[GATE_AUTO], gate_names[GATE_TS], gate_names[GATE_PATCH],
                                 NULL};
    static const char *const switches[] = {"off", "on", NULL};
    struct machine_config *config = &options->config;
    uint64_t count = 1;
    unsigned choice = 0;
    bool ok = true;

    switch (id) {
    case OPTION_COPIES:
        return cli_count(parser, 1, GUESTS_MAX, &options->copies);
    case OPTION_GATE:
        ok = cli_choice(parser, gates, &choice);
        config->gate = (enum gate_kind)choice;
        return ok;
    case OPTION_ISOLATE:
        config->isolate = true;
        return true;
    case OPTION_FEATURES:
        ok = cli_choice(parser, feature_names, &choice);
        config->features = (enum features)choice;
        return ok;
    case OPTION_VCPUS:
        ok = cli_count(parser, 1, VCPUS_MAX, &count);
        config->vcpus = (unsigned)count;
        return ok;
    case OPTION_AFFINITY:
        ok = cli_choice(parser, switches, &choice);
        config->affinity = choice;
        return ok;
    case OPTION_SLICE:
        return take_slice(config, parser);
    case OPTION_MEMORY:
        return take_size(parser, MEMORY_MAX, &config->memory);
    case OPTION_STACK:
        return take_size(parser, STACK_MAX, &config->stack);
    case OPTION_VDSO:
        ok = cli_choice(parser, switches, &choice);
        config->no_vdso = !choice;
        return ok;
    case OPTION_TIMEOUT:
        return take_timeout(options, parser);
    case OPTION_ENV:
        return add_variable(options, parser->value);
    case OPTION_DIR:
        return add_dir(options, parser->value);
    case OPTION_QUIET:
        options->quiet = true;
        return true;
    default:
        return false;
    }
}

/* `argv` is one guest's words, with or without -n. */
static bool add_guest(struct run_options *options, char **argv)
{
    if (argv[0] && strncmp(argv[0], "-n", 2) == 0) {
        struct cli_parser parser = {.name = "-n", .value = argv[0][2] ? argv[0] + 2 : argv[1]};

        if (!parser.value)
            return refuse("-n needs a value: -n COPIES");
        if (!cli_count(&parser, 1, GUESTS_MAX, &options->copies))
            return false;
        argv += argv[0][2] ? 1 : 2;
    }
    if (!argv[0])
        return refuse(
            "a program is missing; write [-n COPIES] PROGRAM [ARG...], with ':' between guests");
    if (options->config.guest_count && argv[0][0] == '-')
        return refuse("'%s' follows a ':'; options go before the first program", argv[0]);
    if (options->config.guest_count + options->copies > GUESTS_MAX)
        return refuse("too many guests: the limit is %d", GUESTS_MAX);
    for (; options->copies; options->copies--)
        options->guests[options->config.guest_count++] = argv;
    options->copies = 1;
    return true;
}

bool run_options_guests(struct run_options *options, char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;
    free(options->words);
    free(options->guests);
    options->words = calloc(count + 1, sizeof(*options->words));
    options->guests = calloc(GUESTS_MAX, sizeof(*options->guests));
    options->config.guests = (char *const *const *)options->guests;
    options->config.guest_count = 0;
    if (!options->words || !options->guests)
        return refuse("out of memory");
    for (size_t i = 0, first = 0; i <= count; i++) {
        if (i < count && strcmp(words[i], ":") != 0) {
            options->words[i] = words[i];
            continue;
        }
        if (!add_guest(options, &options->words[first]))
            return false;
        first = i + 1;
    }
    return true;
}
