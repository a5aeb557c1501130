/* Any bytes as a trace. One that is accepted must play under every policy, and obey their rules. */
#include <stdlib.h>

#include "tools/replay/study.h"

/* `always` really makes every exit, so more would only be slow. */
#define EXITS_PLAYED_MAX 20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(bool holds)
{
    if (!holds)
        abort();
}

static void play(const struct trace *trace)
{
    static struct policy_list policies;
    static struct study study;
    FILE *sink = fopen("/dev/null", "we");

    if (!policies.count)
        cli_all_policies(&policies);
    study = (struct study){.trace = trace, .policies = &policies, .profile = cost_profiles[0]};
    check(sink && study_play(&study) && study_draw_timeline(&study, sink));
    fclose(sink);
    for (size_t i = 0; i < policies.count; i++) {
        const struct vfpu_stats *stats = &study.plays[i].stats;

        check(stats->traps <= trace->used_rows);
        check(stats->restores == stats->traps + stats->preloads);
        check(stats->saves <= stats->restores);
        check(stats->restores >= study.oracle.stats.restores);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct trace trace = {0};
    struct text_file file;

    check(text_open_bytes(&file, "trace", data, size));
    if (trace_read(&trace, &file) && trace.exits <= EXITS_PLAYED_MAX)
        play(&trace);
    trace_free(&trace);
    text_close(&file);
    return 0;
}
