#include <inttypes.h>
#include <stdlib.h>

#include "tools/launch/report.h"

#define NOTES_MAX 10

static void print_counts(const struct report_source *source, FILE *out)
{
    const struct run_result *result = machine_result(source->machine);
    const struct vfpu_stats *fpu = &result->counts.fpu;
    unsigned vcpus = machine_config(source->machine)->vcpus;

    fprintf(out,
            "fpuvm: %zu guest%s on %u vCPU%s, policy %s, gate %s: %" PRIu64
            " switches in %.1f ms%s\n",
            result->guest_count, result->guest_count == 1 ? "" : "s", vcpus, vcpus == 1 ? "" : "s",
            source->policy->name, gate_names[machine_gate(source->machine)->kind], result->switches,
            (double)result->wall_ns / MILLISECOND, getenv("FPUVM_EMULATED") ? " (emulated)" : "");
    fprintf(out, "  exits %" PRIu64, total_exits(&result->counts));
    for (int reason = 0; reason < EXIT_REASONS; reason++)
        fprintf(out, "%s %s %" PRIu64, reason ? "," : ":", exit_reason_names[reason],
                result->counts.exits[reason]);
    fprintf(out,
            "\n  saves %" PRIu64 ", restores %" PRIu64 " (preloads %" PRIu64
            "), owner hits %" PRIu64,
            fpu->saves, fpu->restores, fpu->preloads, fpu->owner_hits);
    if (vcpus > 1)
        fprintf(out, ", remote flushes %" PRIu64, fpu->remote_flushes);
    fputc('\n', out);
    if (source->probed)
        fputs("  these counts include the probing that --trace needs\n", out);
    if (result->cut)
        fprintf(out, "  cut short: %s\n", cut_names[result->cut]);
}

static bool has_unknown_calls(const struct guest_result *guest)
{
    for (size_t row = 0; row < SYSCALL_ROWS; row++)
        if (guest->syscalls[row].unknown)
            return true;
    return false;
}

static void print_notes(const struct guest_result *guest, size_t number, FILE *out)
{
    char name[SYSCALL_NAME_MAX];

    if (guest->pinned)
        fprintf(out, "  guest %zu (%s) is pinned, so restored eagerly: it %s\n", number,
                guest->argv[0], guest->pinned);
    if (!has_unknown_calls(guest))
        return;
    fprintf(out, "  guest %zu (%s) got ENOSYS for", number, guest->argv[0]);
    for (size_t row = 0; row < SYSCALL_ROWS; row++)
        if (guest->syscalls[row].unknown)
            fprintf(out, " %s", syscall_name(guest, row, name));
    fputc('\n', out);
}

void report_summary(const struct report_source *source, FILE *out)
{
    const struct run_result *result = machine_result(source->machine);
    size_t noted = 0;

    print_counts(source, out);
    for (size_t i = 0; i < result->guest_count; i++)
        if ((result->guests[i].pinned || has_unknown_calls(&result->guests[i])) &&
            noted++ < NOTES_MAX)
            print_notes(&result->guests[i], i + 1, out);
    if (noted > NOTES_MAX)
        fprintf(out, "  %zu more guests are pinned or got ENOSYS; --report lists them\n",
                noted - NOTES_MAX);
}
