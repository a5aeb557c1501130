#include "tools/launch/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/launch/functions.h"
#include "tools/output/outfile.h"

bool find_program(const char *name, const char *folders, char path[PATH_MAX])
{
    struct stat st;

    for (; folders && *folders; folders += *folders == ':') {
        int length = (int)strcspn(folders, ":");

        snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
            return true;
        folders += length;
    }
    return false;
}

static const char *program_of(char *const *argv, char path[PATH_MAX])
{
    return !strchr(*argv, '/') && find_program(*argv, getenv("PATH"), path) ? path : *argv;
}

static bool is_copy(const struct machine_config *config, size_t guest)
{
    return guest && config->guests[guest] == config->guests[guest - 1];
}

bool inputs_spare(const struct machine_config *config)
{
    bool ok = outfile_spare("-", "standard input");
    char path[PATH_MAX];

    for (size_t i = 0; ok && i < config->guest_count; i++) {
        char *const *argv = config->guests[i];

        if (is_copy(config, i))
            continue;
        ok = outfile_spare(program_of(argv, path), "a guest's program");
        while (ok && *++argv) {
            const char *value = strchr(*argv, '='); /* as in if=FILE and --input=FILE */

            ok = outfile_spare(*argv, "a guest's argument") &&
                 (!value || outfile_spare(value + 1, "a guest's argument"));
        }
    }
    return ok;
}

void inputs_open_debug_files(const struct machine *machine)
{
    const struct machine_config *config = machine_config(machine);
    char path[PATH_MAX];

    for (size_t i = 0;
         config->needs_gate && !machine_shows_files(machine) && i < config->guest_count; i++)
        if (!is_copy(config, i))
            functions_prepare(program_of(config->guests[i], path));
}
