/* The fpuvm command: picks a subcommand. */
#include <stdio.h>
#include <string.h>

#include "tools/commands.h"

static const struct command *const commands[] = {
    &command_run,  &command_compare, &command_doctor,  &command_replay,
    &command_diff, &command_inspect, &command_convert, &command_bench,
};

static void print_usage(FILE *out)
{
    fputs("Usage: fpuvm COMMAND [OPTION...] [ARG...]\n"
          "Run Linux programs as KVM guests, and count what each FPU policy costs.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'fpuvm COMMAND --help' lists a command's options. 'fpuvm --version' gives the "
          "version.\n",
          out);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_FAILED;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return cli_finish(0);
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("fpuvm " FPUVM_VERSION);
        return cli_finish(0);
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return cli_finish(commands[i]->main(argc - 1, argv + 1));
    fprintf(stderr, "fpuvm: there is no command '%s'; the commands are", argv[1]);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stderr, "%s %s", i ? "," : "", commands[i]->name);
    fputc('\n', stderr);
    return STATUS_FAILED;
}
