#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

#include "tools/cli/cli.h"

extern const struct command command_run, command_compare, command_doctor, command_replay,
    command_diff, command_inspect, command_convert, command_bench;

#endif
